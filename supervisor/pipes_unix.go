//go:build unix

package supervisor

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// ExactDeadlines reports whether Read keeps its promise about deadlines on this system.
const ExactDeadlines = true

// pipes are the host's ends. Each is first tried without blocking, because
// setting a deadline costs as much as the system call.
type pipes struct{ in, out end }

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
	if p.out.file, childOut, err = os.Pipe(); err != nil {
		return nil, nil, nil, errors.Join(err, childIn.Close(), p.in.file.Close())
	}
	p.in.use(syscall.Write)
	p.out.use(syscall.Read)
	return p, childIn, childOut, nil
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
func (p *pipes) read(buffer []byte, now, spinUntil, deadline Instant) (int, error) {
	for now < spinUntil || now >= deadline {
		if n, err := p.out.try(buffer); n > 0 || err != nil || now >= deadline {
			return n, err
		}
		now = Now()
	}
	_ = p.out.file.SetReadDeadline(deadline.time())
	n, err := p.out.file.Read(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return p.out.try(buffer)
	}
	return n, err
}

func (p *pipes) close() { _, _ = p.in.file.Close(), p.out.file.Close() }
