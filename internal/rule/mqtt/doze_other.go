//go:build !linux

package mqtt

import (
	"net"
	"time"
)

func doze(_ net.Conn, pause time.Duration) { time.Sleep(pause) }
