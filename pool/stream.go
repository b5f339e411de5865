package pool

import (
	"context"
	"iter"
	"sync/atomic"
	"time"

	"github.com/denopool/denopool/protocol"
	"github.com/denopool/denopool/protocol/value"
	"github.com/denopool/denopool/supervisor"
)

const (
	// maxLead is how many items a quick generator may be ahead of its consumer.
	maxLead = 256
	// stopPatience is how long a consumer that leaves waits for the script's cleanup.
	stopPatience = time.Second
)

// Stream runs a function that returns a generator or a ReadableStream, and
// yields its items; any other result is one item. An error is the last thing
// yielded. The timeout applies to each item, and the script waits for the
// consumer. Leaving the loop runs the script's finally blocks and frees the worker.
func Stream[T any](ctx context.Context, fn Func, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if result, items, err := Invoke[T](ctx, fn, args...); items != nil {
			items(yield)
		} else {
			yield(result, err)
		}
	}
}

// Invoke is Call for a function that may or may not stream. If it does, items
// is not nil and behaves as Stream's, once; it holds a worker until it has
// been ranged over or ctx ends.
func Invoke[T any](ctx context.Context, fn Func, args ...any) (result T, items iter.Seq2[T, error], err error) {
	c := prepare(ctx, fn, args, uint8(value.FormatOf[T]())|protocol.ModeStream)
	fn.pool.submitAndDrive(c)
	return outcome[T](c, c.wait())
}

// outcome is what Invoke returns, once the wait for its call has ended with waitErr.
func outcome[T any](c *call, waitErr error) (result T, items iter.Seq2[T, error], err error) {
	if waitErr != nil {
		return result, nil, waitErr
	}
	s := c.stream
	if s == nil {
		defer c.recycle()
		result, err = decode[T](c, c.result)
		return result, nil, err
	}
	return result, func(yield func(T, error) bool) {
		var failure error
		err := s.consume(func(encoded []byte) bool {
			var item T
			item, failure = decode[T](c, encoded)
			return failure == nil && yield(item, nil)
		})
		if failure != nil {
			err = failure
		}
		if err != nil {
			var zero T
			yield(zero, err)
		}
	}, nil
}

// stream is a call whose consumer drives the worker.
type stream struct {
	worker  *worker
	call    *call // stands for the caller's in the run, and gets the final answer
	claimed atomic.Bool
	unwatch func() bool
	paused  bool // the worker waits to be pulled
}

// openStream hands the worker to the caller of its running call.
func (w *worker) openStream() {
	r := &w.run
	w.takeBack()
	r.current.streaming = true
	c := r.calls[r.next]
	s := &stream{worker: w, call: newCall(c.ctx, c.fn), paused: true}
	s.call.target, s.call.queuedAt, s.call.mode, s.call.attempts = c.target, c.queuedAt, c.mode, maxAttempts
	r.calls[r.next] = s.call
	s.unwatch = context.AfterFunc(c.ctx, func() {
		if !s.claimed.Swap(true) {
			s.stop()
		}
	})
	c.stream = s
	c.answer()
}

// consume passes each item to take. It returns nil if take ended the stream.
func (s *stream) consume(take func(encoded []byte) bool) error {
	c, ended := s.call, false
	if s.claimed.Swap(true) {
		if c.ctx.Err() != nil {
			return c.label(canceled(c.ctx))
		}
		return c.label(failf(KindClosed, "the stream has been consumed"))
	}
	s.unwatch()
	defer func() {
		if !ended {
			s.leave()
		}
	}()

	for received := 0; c.ctx.Err() == nil; received++ {
		s.restartClock()
		if s.paused {
			// A generator earns its lead by keeping up.
			s.pull(min(max(1, 2*received), maxLead))
			received = 0
		}
		if ended = !s.next(); ended {
			return c.err.asError()
		}
		if !take(s.worker.run.item.Payload) {
			return nil
		}
	}
	return c.label(canceled(c.ctx))
}

// leave stops the stream, and waits for that if it is quick.
func (s *stream) leave() {
	defer s.call.callerLeft.Store(true)
	go s.stop()
	select {
	case <-s.call.done:
	case <-s.call.ctx.Done():
	case <-time.After(stopPatience):
	}
}

func (s *stream) stop() {
	s.restartClock()
	for more := true; more; more = s.next() {
		if s.paused {
			s.pull(0)
		}
	}
}

// restartClock leaves the consumer's time out of the timeout.
func (s *stream) restartClock() {
	if r := &s.worker.run; !r.killed {
		r.since = supervisor.Now()
		r.wakeAt = r.since.Add(min(pollInterval, s.call.timeout()))
	}
}

func (s *stream) pull(items int) {
	s.paused = false
	s.worker.run.current.credit = items
	s.worker.run.current.conversing = true
	s.worker.run.current.consoleBytes = 0
	s.worker.tell(protocol.Frame{Kind: protocol.KindPull, ID: uint32(items)})
}

// next waits for an item. If the call ends instead, it lets go of the worker and returns false.
func (s *stream) next() bool {
	w := s.worker
	if w.receiveBesideHost() == stepItem {
		s.paused = w.run.item.Flags&protocol.FlagPaused != 0
		return true
	}
	if w.finishRun() {
		go w.drive(false)
	}
	return false
}
