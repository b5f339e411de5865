// Package gather lets writes that come close together share a system call.
package gather

import (
	"io"
	"sync"
	"time"
)

const (
	delay = time.Millisecond
	// At maxBytes a Write waits for the destination, so a slow one still pushes back.
	maxBytes = 64 << 10
)

// Writer passes each write on, whole and in order, within about a millisecond. It is safe for concurrent use.
type Writer struct {
	mu     sync.Mutex
	to     io.Writer
	held   []byte
	due    bool
	closed bool
	err    error
}

// NewWriter returns a Writer, which the caller must close.
func NewWriter(to io.Writer) *Writer { return &Writer{to: to} }

// Write reports a failure of the destination once, which may be that of earlier writes.
func (w *Writer) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.closed || len(w.held)+len(data) > maxBytes:
		w.flush()
		w.pass(data)
	case !w.due:
		w.due = true
		time.AfterFunc(delay, w.flushDue)
		fallthrough
	default:
		w.held = append(w.held, data...)
	}
	err := w.err
	w.err = nil
	return len(data), err
}

// Flush passes on what is held.
func (w *Writer) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flush()
}

// Close flushes, and has later writes passed on at once.
func (w *Writer) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	w.flush()
}

func (w *Writer) flushDue() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.due = false
	w.flush()
}

func (w *Writer) flush() {
	if len(w.held) > 0 {
		w.pass(w.held)
		w.held = w.held[:0]
	}
}

func (w *Writer) pass(data []byte) {
	if _, err := w.to.Write(data); err != nil {
		w.err = err
	}
}
