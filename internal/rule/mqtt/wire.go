package mqtt

import (
	"bufio"
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	wireBufferBytes = 32 << 10
	writeTimeout    = 30 * time.Second
	closeTimeout    = time.Second
)

// wire is a connection with few system calls: paho by itself makes three reads
// and one write for each packet. Writes go out from a goroutine as soon as it
// gets to them, so a lone packet waits for no timer.
type wire struct {
	net.Conn

	reading sync.Mutex
	reader  *bufio.Reader

	mu       sync.Mutex
	sendable sync.Cond // there is something for flush to do
	roomy    sync.Cond // Write may go on
	pending  []byte
	held     bool
	err      error // why the wire is finished; net.ErrClosed after Close
	flushed  chan struct{}
	closing  sync.Once
}

func newWire(conn net.Conn) *wire {
	w := &wire{Conn: conn, reader: bufio.NewReaderSize(conn, wireBufferBytes), flushed: make(chan struct{})}
	w.sendable.L, w.roomy.L = &w.mu, &w.mu
	go w.flush()
	return w
}

func (w *wire) Read(p []byte) (int, error) {
	w.reading.Lock()
	defer w.reading.Unlock()
	n, err := w.reader.Read(p)
	if err != nil {
		// paho takes net.ErrClosed for its own doing, and would not notice that a write has failed.
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.err != nil {
			err = w.err
		}
	}
	return n, err
}

func (w *wire) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.err == nil && len(w.pending) >= wireBufferBytes {
		w.roomy.Wait()
	}
	if w.err != nil {
		return 0, w.err
	}
	w.pending = append(w.pending, p...)
	if w.due() {
		w.sendable.Signal()
	}
	return len(p), nil
}

func (w *wire) due() bool {
	return len(w.pending) >= wireBufferBytes || len(w.pending) > 0 && !w.held
}

// hold gathers writes while a caller is in the middle of a burst.
func (w *wire) hold(held bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held = held; w.due() {
		w.sendable.Signal()
	}
}

func (w *wire) flush() {
	defer close(w.flushed)
	var data []byte
	for {
		w.mu.Lock()
		for w.err == nil && !w.due() {
			w.sendable.Wait()
		}
		data, w.pending = w.pending, data[:0]
		w.roomy.Broadcast()
		w.mu.Unlock()
		if len(data) == 0 {
			return
		}
		// In pieces, so that the timeout is for a stalled broker and not for a large message.
		for piece := range slices.Chunk(data, 2*wireBufferBytes) {
			_ = w.SetWriteDeadline(time.Now().Add(writeTimeout))
			if _, err := w.Conn.Write(piece); err != nil {
				w.abort(err)
				return
			}
		}
		if cap(data) > 4*wireBufferBytes {
			data = nil
		}
	}
}

func (w *wire) finish(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = cause
	}
	w.sendable.Signal()
	w.roomy.Broadcast()
}

// abort closes the connection at once.
func (w *wire) abort(cause error) {
	w.finish(cause)
	_ = w.Conn.Close()
}

// Close sends what is pending and waits for the broker to hang up. Closing with
// unread data would reset the connection, the broker would lose our last
// acknowledgements, and it would send those messages again.
func (w *wire) Close() error {
	w.closing.Do(func() {
		w.finish(net.ErrClosed)
		timeout := time.AfterFunc(closeTimeout, func() { _ = w.Conn.Close() })
		defer timeout.Stop()
		<-w.flushed
		w.reading.Lock()
		defer w.reading.Unlock()
		_, _ = io.Copy(io.Discard, w.reader)
		_ = w.Conn.Close()
	})
	return nil
}
