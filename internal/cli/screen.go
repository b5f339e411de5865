package cli

import (
	"io"
	"sync"

	"github.com/denopool/denopool/internal/gather"
	"github.com/denopool/denopool/pool"
)

const eraseLine = "\r\x1b[K"

// screen shares a terminal between results, console output and a status line, which gives way to both.
type screen struct {
	stdout    io.Writer
	stderr    *gather.Writer
	hasStatus bool

	mu       sync.Mutex
	terminal io.Writer
	showing  bool
}

// newScreen returns a screen, whose stderr the caller must close.
func newScreen(stdout, stderr io.Writer) *screen {
	s := &screen{terminal: stderr, hasStatus: isTerminal(stderr)}
	s.stderr = gather.NewWriter(writerFunc(func(text []byte) (int, error) { return s.write(stderr, text) }))
	onTerminal := isTerminal(stdout)
	s.stdout = writerFunc(func(text []byte) (int, error) {
		s.stderr.Flush() // What a call printed comes before its result.
		if !onTerminal {
			return stdout.Write(text)
		}
		_, err := s.write(stdout, []byte(printableLines(string(text))))
		return len(text), err
	})
	return s
}

func (s *screen) printConsole(line pool.ConsoleLine) {
	_, _ = s.stderr.Write([]byte(printableLines(line.Text) + "\n"))
}

func (s *screen) write(to io.Writer, text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.showing {
		s.showing = false
		_, _ = io.WriteString(s.terminal, eraseLine)
	}
	return to.Write(text)
}

// setStatus replaces the status line; an empty text removes it.
func (s *screen) setStatus(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.showing || text != "" {
		s.showing = text != ""
		_, _ = io.WriteString(s.terminal, eraseLine+text)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(text []byte) (int, error) { return f(text) }
