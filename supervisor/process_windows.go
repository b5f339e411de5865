package supervisor

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
)

// ExactDeadlines reports whether Read keeps its promise about deadlines on this system.
const ExactDeadlines = false

// pipes are the host's ends, behind a net.Pipe because Windows pipes take no deadlines.
type pipes struct{ in, out net.Conn }

func newPipes() (p *pipes, childIn, childOut *os.File, err error) {
	childIn, in, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	out, childOut, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, errors.Join(err, childIn.Close(), in.Close())
	}
	pump := func(to io.WriteCloser, from io.ReadCloser) {
		_, _ = io.Copy(to, from)
		_, _ = to.Close(), from.Close()
	}
	hostIn, pumpIn := net.Pipe()
	hostOut, pumpOut := net.Pipe()
	go pump(in, pumpIn)
	go pump(pumpOut, out)
	return &pipes{hostIn, hostOut}, childIn, childOut, nil
}

func (p *pipes) write(data []byte, deadline Instant) error {
	_ = p.in.SetWriteDeadline(deadline.time())
	_, err := p.in.Write(data)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return ErrDeadline
	}
	return err
}

func (p *pipes) read(buffer []byte, _, deadline Instant, _ Patience) (int, error) {
	_ = p.out.SetReadDeadline(deadline.time())
	n, err := p.out.Read(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return n, nil
	}
	return n, err
}

func (p *pipes) close() { _, _ = p.in.Close(), p.out.Close() }

func kill(process *os.Process) { _ = process.Kill() }

func exitOf(state *os.ProcessState) Exit {
	return Exit{Description: fmt.Sprintf("exited with code %d", state.ExitCode())}
}
