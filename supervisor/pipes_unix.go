//go:build unix

package supervisor

import (
	"errors"
	"io"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ExactDeadlines reports whether Read keeps its promise about deadlines on this system.
const ExactDeadlines = true

// pipes are the host's ends. Each is first tried without blocking, because
// setting a deadline costs as much as the system call.
type pipes struct {
	in, out end
	// Go's poller is woken by every write to a file that it knows, even if nobody is
	// waiting. So it knows only this duplicate of out, which a doze closes.
	watched  atomic.Pointer[os.File]
	alarm    *alarm
	lastRead int
}

const (
	// nearlyFull is how much a read brings from a worker that would fill its pipe during a doze.
	nearlyFull        = 32 << 10
	yieldsBeforeSleep = 4
)

type end struct {
	file *os.File
	raw  syscall.RawConn
	// One attempt's arguments and results are fields, so that it allocates no closure.
	attempt func(fd uintptr)
	buffer  []byte
	n       int
	err     error
}

func newPipes() (p *pipes, childIn, childOut *os.File, err error) {
	p = new(pipes)
	if childIn, p.in.file, err = os.Pipe(); err != nil {
		return nil, nil, nil, err
	}
	if p.out.file, childOut, err = unwatchedPipe(); err != nil {
		return nil, nil, nil, errors.Join(err, childIn.Close(), p.in.file.Close())
	}
	p.in.use(writeNow)
	p.out.use(readNow)
	p.alarm = newAlarm()
	return p, childIn, childOut, nil
}

// unwatchedPipe is os.Pipe, except that Go's poller does not know the end that reads.
func unwatchedPipe() (r, w *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var fds [2]int
	if err := syscall.Pipe(fds[:]); err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	r, w = os.NewFile(uintptr(fds[0]), "stdout"), os.NewFile(uintptr(fds[1]), "stdout")
	_ = syscall.SetNonblock(fds[0], true) // It fails only for a closed file.
	return r, w, nil
}

func (e *end) use(transfer func(fd int, buffer []byte) (int, error)) {
	e.raw, _ = e.file.SyscallConn() // It fails only for a nil file.
	e.attempt = func(fd uintptr) {
		e.n, e.err = transfer(int(fd), e.buffer)
		for errors.Is(e.err, syscall.EINTR) {
			e.n, e.err = transfer(int(fd), e.buffer)
		}
	}
}

// try transfers what it can without waiting.
func (e *end) try(buffer []byte) (int, error) {
	e.buffer = buffer
	err := e.raw.Control(e.attempt)
	e.buffer = nil
	switch {
	case err != nil:
		return 0, err
	case errors.Is(e.err, syscall.EAGAIN):
		return 0, nil
	case e.err != nil:
		return 0, e.err
	case e.n == 0:
		return 0, io.EOF
	}
	return e.n, nil
}

func (p *pipes) write(data []byte, deadline Instant) error {
	n, err := p.in.try(data)
	if err != nil || n == len(data) {
		return err
	}
	_ = p.in.file.SetWriteDeadline(deadline.time())
	if _, err = p.in.file.Write(data[n:]); errors.Is(err, os.ErrDeadlineExceeded) {
		return ErrDeadline
	}
	return err
}

// read returns 0 if nothing came by the deadline.
func (p *pipes) read(buffer []byte, now, deadline Instant, patience Patience) (n int, err error) {
	doze := min(patience.Doze, deadline.Sub(now))
	if doze > 0 && p.alarm != nil && p.lastRead < nearlyFull {
		if n, err = p.out.try(buffer); n == 0 && err == nil {
			p.unwatch()
			p.alarm.sleep(doze)
			n, err = p.out.try(buffer)
		}
	}
	if n == 0 && err == nil {
		n, err = p.await(buffer, now, now.Add(patience.Spin), deadline)
	}
	p.lastRead = n
	return n, err
}

func (p *pipes) await(buffer []byte, now, spinUntil, deadline Instant) (int, error) {
	for now < spinUntil || now >= deadline {
		if n, err := p.out.try(buffer); n > 0 || err != nil || now >= deadline {
			return n, err
		}
		now = Now()
	}
	// A busy program asks its poller only when it runs out of goroutines, and the worker would wait that long.
	for range yieldsBeforeSleep {
		runtime.Gosched()
		if n, err := p.out.try(buffer); n > 0 || err != nil || Now() >= deadline {
			return n, err
		}
	}
	watched, err := p.watch()
	if err != nil { // The host is out of file descriptors, which is no reason to fail a call.
		time.Sleep(min(time.Millisecond, deadline.Sub(now)))
		return p.out.try(buffer)
	}
	_ = watched.SetReadDeadline(deadline.time())
	n, err := watched.Read(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return p.out.try(buffer)
	}
	return n, err
}

func (p *pipes) watch() (watched *os.File, err error) {
	if watched = p.watched.Load(); watched != nil {
		return watched, nil
	}
	closed := p.out.raw.Control(func(fd uintptr) {
		var duplicate int
		if duplicate, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0); err == nil {
			watched = os.NewFile(uintptr(duplicate), "stdout")
			p.watched.Store(watched)
		}
	})
	return watched, errors.Join(closed, err)
}

func (p *pipes) unwatch() {
	if watched := p.watched.Swap(nil); watched != nil {
		_ = watched.Close()
	}
}

func (p *pipes) close() {
	_, _ = p.in.file.Close(), p.out.file.Close()
	p.unwatch()
	if p.alarm != nil {
		p.alarm.close()
	}
}
