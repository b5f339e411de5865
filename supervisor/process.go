package supervisor

import (
	"errors"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/denopool/denopool/protocol"
)

// ErrDeadline means that the process is alive but did not read or write in time.
var ErrDeadline = errors.New("deadline passed")

const lastWordsSize = 8 << 10

// Process is a running Deno. One goroutine at a time may read from it; the
// other methods are safe for concurrent use unless they say otherwise.
type Process struct {
	PID     int
	Version string

	cmd    *exec.Cmd
	pipes  *pipes
	exited chan struct{}
	memory memoryGauge

	writing sync.Mutex

	scanner   protocol.Scanner
	drainedAt Instant // everything written before then is in scanner
	stray     []byte  // what the process wrote since its last frame
	clockLead float64
}

// Write sends frames, or fails with ErrDeadline or because the process has gone.
func (p *Process) Write(frames []byte, deadline Instant) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	return p.pipes.write(frames, deadline)
}

// Patience is how Read waits if no frame is at hand. The zero value sleeps until one comes.
type Patience struct {
	// Doze is how long to let frames gather first, without being woken by each.
	Doze time.Duration
	// Spin is how long to poll before it sleeps.
	Spin time.Duration
}

// Read returns the next frame, whose payload is valid until the next Read. It
// fails with ErrDeadline only after it has returned every frame that was
// written before the deadline.
func (p *Process) Read(deadline Instant, patience Patience) (protocol.Frame, error) {
	for {
		frame, ok, err := p.scanner.Next()
		if ok {
			p.remember(frame)
		}
		if ok || err != nil {
			return frame, err
		}
		if p.drainedAt >= deadline {
			return protocol.Frame{}, ErrDeadline
		}
		room, before := p.scanner.Room(), Now()
		n, err := p.pipes.read(room, before, deadline, patience)
		patience.Doze = 0
		if err != nil {
			return protocol.Frame{}, err
		}
		p.scanner.Filled(n)
		if n < len(room) {
			p.drainedAt = before
		}
	}
}

func (p *Process) remember(frame protocol.Frame) {
	if frame.Kind != protocol.KindStray {
		p.stray = p.stray[:0]
		return
	}
	p.stray = append(p.stray, frame.Payload...)
	if excess := len(p.stray) - lastWordsSize; excess > 0 {
		p.stray = p.stray[:copy(p.stray, p.stray[excess:])]
	}
}

func (p *Process) lastWords() string {
	words := strings.TrimSpace(strings.ToValidUTF8(string(p.stray), "?"))
	if words == "" {
		return ""
	}
	return ": " + words
}

// Kill ends the process. What it had written can still be read.
func (p *Process) Kill() {
	select {
	case <-p.exited:
	default:
		kill(p.cmd.Process)
	}
}

// Exited is closed once the process has ended and been reaped.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Close kills the process, waits for it and releases its files.
func (p *Process) Close() {
	p.Kill()
	<-p.exited
	p.pipes.close()
	p.memory.close()
}

// Exit says how a process ended.
type Exit struct {
	Description string // such as "exited with code 3"
	OutOfMemory bool
	Killed      bool // by SIGKILL
	Aborted     bool // by SIGABRT, which is also how some native allocations fail
}

// Exit explains the end of a process whose output has ended. It belongs to the reader.
func (p *Process) Exit() Exit {
	select {
	case <-p.exited:
	case <-time.After(100 * time.Millisecond):
		p.Close()
		return Exit{Description: "closed its standard output"}
	}
	exit := exitOf(p.cmd.ProcessState)
	for _, sign := range []string{"out of memory", "memory allocation of", "Cannot allocate memory", "bad_alloc", "unable to create worker threads"} {
		exit.OutOfMemory = exit.OutOfMemory || strings.Contains(string(p.stray), sign)
	}
	return exit
}
