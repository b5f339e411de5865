package pool_test

import (
	"context"
	"iter"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

func TestGoPassesOnEachKindOfOutcome(t *testing.T) {
	p := start(t, pool.Config{}, `
		export const add = (a, b) => a + b;
		export function* pair() { yield 1; yield 2 }
		export function fail() { throw new Error("no") }`)
	type outcome struct {
		result int
		items  iter.Seq2[int, error]
		err    error
	}
	outcomes := make(chan outcome, 1)
	call := func(ctx context.Context, name string, args ...any) outcome {
		pool.Go(ctx, p.Func("m", name), func(result int, items iter.Seq2[int, error], err error) {
			outcomes <- outcome{result, items, err}
		}, args...)
		return <-outcomes
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()

	assert.Equal(t, outcome{result: 3}, call(t.Context(), "add", 1, 2))
	require.ErrorIs(t, call(t.Context(), "fail").err, pool.ErrThrown)
	require.ErrorIs(t, call(t.Context(), "add", func() {}).err, pool.ErrValue)
	require.ErrorIs(t, call(ended, "add", 1, 2).err, pool.ErrCanceled)
	var items []int
	for item, err := range call(t.Context(), "pair").items {
		require.NoError(t, err)
		items = append(items, item)
	}
	assert.Equal(t, []int{1, 2}, items)
}
