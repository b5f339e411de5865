package pool

import (
	"context"

	"github.com/denopool/denopool/protocol/value"
)

// Result is the outcome of one call of a Batch.
type Result[T any] struct {
	Value T
	Err   error
}

// A Batch has this much under way at a time, so its size does not fill the queue.
const (
	batchWindow      = 1024
	batchWindowBytes = 16 << 20
)

// Batch calls a function once for each argument list, on as many workers as
// help, and returns the outcomes in order. Each call succeeds or fails alone.
func Batch[T any](ctx context.Context, fn Func, argLists [][]any) []Result[T] {
	results := make([]Result[T], len(argLists))
	window := make([]*call, min(len(argLists), batchWindow))
	finished, bytes := 0, 0
	finishOldest := func() {
		c := window[finished%len(window)]
		bytes -= len(c.args)
		results[finished].Value, results[finished].Err = finish[T](c)
		finished++
	}

	mode := uint8(value.FormatOf[T]())
	for i, args := range argLists {
		for i-finished == len(window) || bytes > batchWindowBytes {
			finishOldest()
		}
		c := prepare(ctx, fn, args, mode)
		// A full queue is waited out as long as this batch has calls that will make room in it.
		for finished < i && !fn.pool.submitIfRoom(c) {
			finishOldest()
		}
		if finished == i {
			fn.pool.submit(c)
		}
		window[i%len(window)] = c
		bytes += len(c.args)
	}
	for finished < len(argLists) {
		finishOldest()
	}
	return results
}
