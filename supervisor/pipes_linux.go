package supervisor

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func readNow(fd int, buffer []byte) (int, error)  { return transferNow(unix.SYS_READ, fd, buffer) }
func writeNow(fd int, buffer []byte) (int, error) { return transferNow(unix.SYS_WRITE, fd, buffer) }

// transferNow is for a file that never blocks. It does not tell Go's scheduler of the system call. The worker that
// a write wakes often takes this thread's core, which the scheduler would take for a block, and start another thread.
func transferNow(call uintptr, fd int, buffer []byte) (int, error) {
	n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(buffer))), uintptr(len(buffer)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// An alarm is a timer that can be read. Go's own round a short sleep up to a millisecond when the program is idle.
type alarm struct {
	file  *os.File
	count [8]byte
}

// newAlarm returns nil if there is none to be had.
func newAlarm() *alarm {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil
	}
	return &alarm{file: os.NewFile(uintptr(fd), "alarm")}
}

// sleep returns early if the alarm is closed.
func (a *alarm) sleep(d time.Duration) {
	raw, _ := a.file.SyscallConn() // It fails only for a nil file.
	set := false
	_ = raw.Read(func(fd uintptr) bool {
		if set {
			_, err := unix.Read(int(fd), a.count[:])
			return err == nil
		}
		set = true
		return unix.TimerfdSettime(int(fd), 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil) != nil
	})
}

func (a *alarm) close() { _ = a.file.Close() }
