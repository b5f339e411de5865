package jsonl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/denopool/denopool/pool"
)

// Lines pass from the reader to the writer in groups, because waking a
// goroutine for each would cost as much as the call. The window bounds the
// lines that are started but not yet written, by count and by size.
const (
	windowLines = 2048
	windowBytes = 32 << 20
	groups      = 16
	flushBytes  = 64 << 10
)

const overloadPause = 10 * time.Millisecond

// Job calls a function once for each line of input.
type Job struct {
	Func pool.Func
	// Spread makes each line the argument list, rather than the one argument.
	Spread bool
	// OnAnswer, if set, learns of each line's outcome, in order.
	OnAnswer func(line int, err error)
}

type call struct {
	line    Line
	pending *pool.Pending[json.RawMessage]
}

type group struct {
	calls  []call
	weight int64
}

type run struct {
	Job
	window      *semaphore.Weighted
	started     chan group
	readErr     error        // set before started is closed
	answerBytes atomic.Int64 // the size to expect of an answer
}

// Run writes one answer to out for each line of in, in order. Each Write holds whole lines, and no answer is held back
// while Run waits. A line that fails gets an error line; Run itself fails only if ctx ends, or in or out fails. In
// that case a last Read of in may still be waiting when it returns.
func (j Job) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &run{Job: j, window: semaphore.NewWeighted(windowBytes), started: make(chan group, windowLines)}
	// Until answers show otherwise, expect large ones.
	r.answerBytes.Store(windowBytes / 64)
	go func() {
		defer close(r.started)
		r.readErr = r.startCalls(ctx, NewReader(in))
	}()
	return r.writeAnswers(ctx, &output{to: out})
}

func (r *run) startCalls(ctx context.Context, lines *Reader) error {
	for {
		next, readErr := r.readGroup(lines)
		if err := r.window.Acquire(ctx, next.weight); err != nil {
			return err
		}
		for i := range next.calls {
			r.start(ctx, &next.calls[i])
		}
		r.started <- next
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return fmt.Errorf("reading input: %w", readErr)
		}
	}
}

// readGroup waits for one line, and adds those that are at hand.
func (r *run) readGroup(lines *Reader) (next group, err error) {
	for len(next.calls) == 0 || next.weight < windowBytes/groups && lines.Buffered() {
		line, err := lines.Next()
		if err != nil {
			return next, err
		}
		next.calls = append(next.calls, call{line: line})
		weight := max(int64(len(line.Text))+r.answerBytes.Load(), windowBytes/windowLines)
		next.weight = min(next.weight+weight, windowBytes)
	}
	return next, nil
}

func (r *run) start(ctx context.Context, c *call) {
	var args any = json.RawMessage(c.line.Text)
	switch {
	case c.line.Err != nil:
		return
	case r.Spread && c.line.Text[0] != '[':
		c.line.Err = errors.New("not a JSON array of arguments")
		return
	case r.Spread:
		args = pool.JSONArgs(c.line.Text)
	}
	// Other jobs may have filled the pool's queue. A refused call has not run, so it waits for room.
	for c.pending = pool.Start[json.RawMessage](ctx, r.Func, args); c.pending.Ready(); {
		if _, err := c.pending.Wait(); !errors.Is(err, pool.ErrOverloaded) || ctx.Err() != nil {
			return
		}
		time.Sleep(overloadPause)
		c.pending = pool.Start[json.RawMessage](ctx, r.Func, args)
	}
}

func (r *run) writeAnswers(ctx context.Context, out *output) error {
	for {
		if len(r.started) == 0 {
			out.flush()
		}
		if out.err != nil {
			return out.err
		}
		select {
		case <-ctx.Done():
			out.flush()
			return context.Cause(ctx)
		case next, ok := <-r.started:
			if !ok {
				return errors.Join(r.readErr, out.err)
			}
			r.writeGroup(ctx, next, out)
			r.window.Release(next.weight)
		}
	}
}

func (r *run) writeGroup(ctx context.Context, next group, out *output) {
	expected := r.answerBytes.Load()
	for _, c := range next.calls {
		if len(out.buffer) >= flushBytes || c.pending != nil && !c.pending.Ready() {
			out.flush()
		}
		if out.err != nil {
			return
		}
		value, err := c.wait()
		switch {
		case err == nil:
			out.buffer = AppendResult(out.buffer, value)
		case ctx.Err() != nil:
			out.flush()
			out.err = context.Cause(ctx)
			return
		default:
			out.buffer = AppendError(out.buffer, err, c.line.Number)
		}
		expected = max(int64(len(value)), expected-expected/8)
		if r.OnAnswer != nil {
			r.OnAnswer(c.line.Number, err)
		}
	}
	r.answerBytes.Store(expected)
}

func (c call) wait() (json.RawMessage, error) {
	if c.pending == nil {
		return nil, c.line.Err
	}
	value, err := c.pending.Wait()
	// The pool refuses invalid JSON, so a good line is not checked twice.
	if errors.Is(err, pool.ErrValue) {
		if syntaxErr := json.Unmarshal(c.line.Text, new(json.RawMessage)); syntaxErr != nil {
			return nil, fmt.Errorf("invalid JSON: %w", syntaxErr)
		}
	}
	return value, err
}

// output collects answers, and remembers why they can no longer be written.
type output struct {
	to     io.Writer
	buffer []byte
	err    error
}

func (o *output) flush() {
	if len(o.buffer) > 0 && o.err == nil {
		_, o.err = o.to.Write(o.buffer)
	}
	o.buffer = o.buffer[:0]
}
