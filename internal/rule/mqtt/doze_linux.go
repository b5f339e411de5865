package mqtt

import (
	"net"
	"syscall"
	"time"
)

// doze sleeps without being woken by each packet that arrives: Go's poller
// hears of them whether or not anybody is reading, at a cost to us and to the broker.
func doze(conn net.Conn, pause time.Duration) {
	setLowWater(conn, bufferBytes)
	time.Sleep(pause)
	setLowWater(conn, 1)
}

func setLowWater(conn net.Conn, bytes int) {
	socket, ok := conn.(*net.TCPConn)
	if !ok {
		return
	}
	// These fail only on a closed socket, which the next read reports.
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes) })
	}
}
