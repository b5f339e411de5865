package pool

import (
	"context"
	"iter"

	"github.com/denopool/denopool/protocol"
	"github.com/denopool/denopool/protocol/value"
)

// Go is Invoke for an event loop: it returns at once, and passes the outcome to
// done, exactly once. Other calls wait while done runs, so it must not block,
// and must leave items to another goroutine. A call whose context ends while it
// is queued is answered when its turn comes.
func Go[T any](ctx context.Context, fn Func, done func(result T, items iter.Seq2[T, error], err error), args ...any) {
	c := prepare(ctx, fn, args, uint8(value.FormatOf[T]())|protocol.ModeStream)
	c.onAnswer = func() { done(outcome[T](c, c.err.asError())) }
	fn.pool.submit(c)
}
