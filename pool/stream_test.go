package pool_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

const generators = toolbox + `
let made = 0, cleaned = 0;
export const counts = () => [made, cleaned];
export function* upTo(n) { try { for (made = 0; made < n;) yield made++ } finally { cleaned++ } }
export async function* slowly(n, ms) { try { for (made = 0; made < n;) yield await sleep(ms, made++) } finally { await sleep(1); cleaned++ } }
export const readable = (n) => new ReadableStream({ start: () => made = 0, pull: (c) => made < n ? c.enqueue(made++) : c.close(), cancel: () => cleaned++ });
export function* midway(how) { yield 0; act(how); yield "text" }
`

func drain(t *testing.T, fn pool.Func, args ...any) (items []int, err error) {
	t.Helper()
	for item, itemErr := range pool.Stream[int](t.Context(), fn, args...) {
		require.NoError(t, err, "an error must come last")
		if err = itemErr; err == nil {
			items = append(items, item)
		}
	}
	return items, err
}

func TestStreamsOfEveryKind(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1}, generators)
	for _, name := range []string{"upTo", "slowly", "readable"} {
		items, err := drain(t, p.Func("m", name), 4, 1)
		require.NoError(t, err)
		assert.Equal(t, []int{0, 1, 2, 3}, items, name)
		assert.Equal(t, items, must[[]int](t, p.Func("m", name), 4, 1), "Call collects")
	}
	items, err := drain(t, p.Func("m", "upTo"), 20_000)
	require.NoError(t, err)
	assert.Len(t, items, 20_000)
	items, err = drain(t, p.Func("m", "add"), 1, 2)
	require.NoError(t, err)
	assert.Equal(t, []int{3}, items)
	failure(t, pool.ErrValue, p.Func("m", "upTo"), 1e15)
	assert.Empty(t, p.Stats().Restarts)
}

func TestBreakingOutRunsFinallyAndFreesTheWorker(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1}, generators)
	for i, name := range []string{"upTo", "slowly", "readable"} {
		for item, err := range pool.Stream[int](t.Context(), p.Func("m", name), 1e15, 2) {
			require.NoError(t, err)
			if item == 4 {
				break
			}
		}
		counts := must[[]int](t, p.Func("m", "counts"))
		assert.Less(t, counts[0], 10, "%s ran far ahead", name)
		assert.Equal(t, i+1, counts[1], name)
	}
	assert.Empty(t, p.Stats().Restarts)
}

func TestStreamEndsWithItsError(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1}, generators)
	for how, sentinel := range map[string]error{"throw": pool.ErrThrown, "spin": pool.ErrTimeout, "exit": pool.ErrCrashed, "": pool.ErrValue} {
		items, err := drain(t, p.Func("m", "midway", pool.WithTimeout(500*time.Millisecond)), how)
		assert.Equal(t, []int{0}, items)
		assert.ErrorIs(t, err, sentinel)
	}
	eventually(t, func() bool { return p.Stats().Idle == 1 })
}

func TestStreamTimeoutIsPerItemAndSparesTheConsumer(t *testing.T) {
	const timeout = 400 * time.Millisecond
	p := start(t, pool.Config{}, generators)
	count := 0
	for _, err := range pool.Stream[int](t.Context(), p.Func("m", "slowly", pool.WithTimeout(timeout)), 10, 50) {
		require.NoError(t, err)
		if count++; count == 1 {
			<-time.After(timeout) // the slow consumer under test
		}
	}
	assert.Equal(t, 10, count)
}

func TestCancelledStreamFreesItsWorker(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1}, generators)
	ctx, cancel := context.WithCancel(t.Context())
	var last error
	for _, last = range pool.Stream[int](ctx, p.Func("m", "upTo"), 1e15) {
		cancel()
	}
	assert.ErrorIs(t, last, context.Canceled)

	ctx, cancel = context.WithCancel(t.Context())
	_, items, err := pool.Invoke[int](ctx, p.Func("m", "upTo"), 1e15)
	require.NoError(t, err)
	require.NotNil(t, items)
	cancel()
	assert.Equal(t, 3, must[int](t, p.Func("m", "add"), 1, 2))
}

func TestPanicInTheLoopFreesTheWorker(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1}, generators)
	assert.Panics(t, func() {
		for range pool.Stream[int](t.Context(), p.Func("m", "upTo"), 1e15) {
			panic("consumer")
		}
	})
	assert.Equal(t, 1, must[[]int](t, p.Func("m", "counts"))[1])
}

func TestCloseEndsAStreamThatIsBeingRead(t *testing.T) {
	p := start(t, pool.Config{}, generators)
	var last error
	for _, last = range pool.Stream[int](t.Context(), p.Func("m", "upTo"), 1e15) {
		p.Close()
	}
	assert.ErrorIs(t, last, pool.ErrClosed)
}

func TestGeneratorOfAFailedCallStaysSilent(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1}, `
		const { promise, resolve } = Promise.withResolvers();
		export async function* stuck() { Promise.reject(new Error("lost")); yield await promise }
		export function wake() { resolve(1); return 2 }`)
	_, err := drain(t, p.Func("m", "stuck"))
	require.ErrorIs(t, err, pool.ErrThrown)
	assert.Equal(t, 2, must[int](t, p.Func("m", "wake")))
}
