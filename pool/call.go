package pool

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/denopool/denopool/protocol"
	"github.com/denopool/denopool/protocol/value"
	"github.com/denopool/denopool/supervisor"
)

// JSONArgs, as the only argument of a call, is its whole argument list as a
// JSON array. Like a json.RawMessage, which is one argument, Go does not decode it.
type JSONArgs = value.JSONArgs

// Call runs a function and decodes its result into a T. A promise is awaited,
// and a generator's items are collected into an array.
func Call[T any](ctx context.Context, fn Func, args ...any) (T, error) {
	c := prepare(ctx, fn, args, uint8(value.FormatOf[T]()))
	fn.pool.submitAndDrive(c)
	return finish[T](c)
}

// Pending is a call that Start has queued. It is for one goroutine at a time.
type Pending[T any] struct {
	call   *call // nil once result is known
	result Result[T]
}

// Start queues a call and returns without waiting. Calls of one function that
// are started in turn begin in that order.
func Start[T any](ctx context.Context, fn Func, args ...any) *Pending[T] {
	c := prepare(ctx, fn, args, uint8(value.FormatOf[T]()))
	fn.pool.submit(c)
	return &Pending[T]{call: c}
}

// Ready reports whether Wait would return at once.
func (p *Pending[T]) Ready() bool {
	return p.call == nil || len(p.call.done) > 0 || p.call.ctx.Err() != nil
}

// Wait returns the outcome of the call.
func (p *Pending[T]) Wait() (T, error) {
	if p.call != nil {
		p.result.Value, p.result.Err = finish[T](p.call)
		p.call = nil
	}
	return p.result.Value, p.result.Err
}

// call is one request on its way through the pool. Whoever takes it off its
// queue owns it, and answers it exactly once.
type call struct {
	ctx   context.Context
	fn    Func
	trial *module // set if all that is asked is to load this module
	args  []byte
	mode  uint8

	target         *target
	queue          *queue // set while it waits
	previous, next *call
	queuedAt       supervisor.Instant
	attempts       int // workers that died before they began it

	callerLeft atomic.Bool // without waiting for the answer
	done       chan struct{}
	onAnswer   func() // in place of done
	result     []byte
	stream     *stream
	err        *RuntimeError
}

// maxKeptBytes bounds the buffers that are reused.
const maxKeptBytes = 256 << 10

var spareCalls = sync.Pool{New: func() any { return &call{done: make(chan struct{}, 1)} }}

func newCall(ctx context.Context, fn Func) *call {
	c := spareCalls.Get().(*call)
	c.ctx, c.fn = ctx, fn
	return c
}

// prepare makes a call, which already has its error if it cannot be made.
func prepare(ctx context.Context, fn Func, args []any, mode uint8) *call {
	c := newCall(ctx, fn)
	if c.mode = mode; fn.console == nil && !fn.pool.log.IsError() {
		c.mode |= protocol.ModeMute
	}
	if fn.pool.config.RecycleOnError && fn.reservation == nil {
		c.mode |= protocol.ModeStrict
	}
	var err error
	if c.args, err = value.AppendArgsUnchecked(c.args, args, fn.pool.limits); err != nil {
		c.err = wrap(KindValue, err)
	}
	return c
}

// wait returns once the call is answered or its context ends. After an error,
// the call may still be in a worker's hands.
func (c *call) wait() error {
	select {
	case <-c.done:
		return c.err.asError()
	default:
	}
	select {
	case <-c.done:
		return c.err.asError()
	case <-c.ctx.Done():
		c.callerLeft.Store(true)
		c.fn.pool.abandon(c)
		return c.label(canceled(c.ctx))
	}
}

// finish waits for a call and decodes its result.
func finish[T any](c *call) (T, error) {
	if err := c.wait(); err != nil {
		var zero T
		return zero, err
	}
	defer c.recycle()
	return decode[T](c, c.result)
}

func decode[T any](c *call, encoded []byte) (T, error) {
	var result T
	if err := value.Decode(encoded, &result, c.fn.pool.limits); err != nil {
		var zero T
		return zero, c.label(wrap(KindValue, err))
	}
	return result, nil
}

func (c *call) recycle() {
	if cap(c.args) <= maxKeptBytes && cap(c.result) <= maxKeptBytes {
		*c = call{done: c.done, args: c.args[:0], result: c.result[:0]}
		spareCalls.Put(c)
	}
}

func (c *call) label(err *RuntimeError) *RuntimeError {
	if err != nil {
		err.Module, err.Func = c.fn.module, c.fn.name
	}
	return err
}

func (c *call) timeout() time.Duration {
	if c.fn.timeout > 0 {
		return c.fn.timeout
	}
	return c.fn.pool.config.ExecutionTimeout
}

// answer hands the call back to its caller.
func (c *call) answer() {
	if c.onAnswer != nil {
		c.onAnswer()
		return
	}
	c.done <- struct{}{}
}

// refuse fails a call that no worker has run. It tells the observers, so never under the pool's lock.
func (c *call) refuse(err *RuntimeError) {
	c.err = c.label(err)
	c.fn.pool.record(c, 0, supervisor.Now().Sub(c.queuedAt), 0)
	c.answer()
}
