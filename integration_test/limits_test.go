package integration_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

const memoryScript = `
	const kept = [];
	const MiB = 1 << 20;
	export const hog = {
		heap() { const all = []; while (true) all.push(new Array(1e5).fill(0)) },
		buffers() { const all = []; while (true) all.push(new Uint8Array(8 * MiB).fill(1)) },
		wasm() { const memory = new WebAssembly.Memory({ initial: 1 }); while (true) memory.grow(128) },
		blobs() { const all = [], part = new Uint8Array(8 * MiB); while (true) all.push(new Blob([part])) },
	};
	export const leak = {
		heap: () => kept.push(new Array(MiB / 8).fill(0.5)),
		buffers: () => kept.push(new Uint8Array(MiB).fill(1)),
	};
	export const hold = (n) => new Uint8Array(n * MiB).fill(1).length / MiB`

func TestMemoryLimitCoversHeapBuffersAndWebAssembly(t *testing.T) {
	for _, network := range []pool.Network{pool.DenyAll(), pool.AllowAll()} {
		p := guardedPool(t, pool.Config{MemoryLimit: 64 << 20, MaxSize: 1, Network: network}, memoryScript)
		for _, kind := range []string{"heap", "buffers", "wasm", "blobs"} {
			assert.ErrorIs(t, guardError(t, p, "hog."+kind), pool.ErrMemory, "%s under %s", kind, network)
			assert.Equal(t, 32, guardResult[int](t, p, "hold", 32))
		}
		assert.ErrorIs(t, guardError(t, p, "hold", 128), pool.ErrMemory)
	}
}

func TestMemoryLeakFailsNoCall(t *testing.T) {
	p := guardedPool(t, pool.Config{MemoryLimit: 64 << 20, MaxSize: 1}, memoryScript)
	for _, kind := range []string{"leak.heap", "leak.buffers"} {
		for range 200 {
			require.Less(t, guardResult[int](t, p, kind), 100)
		}
		for _, result := range pool.Batch[int](t.Context(), p.Func("m", kind), make([][]any, 200)) {
			require.NoError(t, result.Err, kind)
		}
	}
}

func TestLimitsOnSizeAndDepthNameTheirCause(t *testing.T) {
	p := guardedPool(t, pool.Config{MaxSize: 1}, `
		export const length = (text) => text.length;
		export const text = (length) => "x".repeat(length);
		export function nested(depth) { let value = []; while (depth--) value = [value]; return value }`)
	var deep any
	for range 2000 {
		deep = []any{deep}
	}
	for _, c := range []struct {
		err  error
		want string
	}{
		{guardError(t, p, "length", strings.Repeat("x", 64<<20+1)), "limit"},
		{guardError(t, p, "text", 64<<20+1), "limit"},
		{guardError(t, p, "length", deep), "1000"},
		{guardError(t, p, "nested", 100_000), "1000"},
	} {
		assert.ErrorIs(t, c.err, pool.ErrValue)
		assert.ErrorContains(t, c.err, c.want)
	}
	assert.ErrorContains(t, p.Register(t.Context(), pool.Module{Name: "long", Source: strings.Repeat(" ", 16<<20+1)}), "limit")
	assert.Equal(t, 60<<20, guardResult[int](t, p, "length", strings.Repeat("x", 60<<20)))
	assert.Len(t, guardResult[string](t, p, "text", 60<<20), 60<<20)
}

func TestLimitOnTheQueueRefusesAtOnce(t *testing.T) {
	p := guardedPool(t, pool.Config{MaxSize: 1, MaxQueue: 3}, `export const hang = () => (console.log(), new Promise(() => {}))`)
	ctx, cancel := context.WithCancel(t.Context())
	running := make(chan struct{}, 4)
	hang := p.Func("m", "hang", pool.WithConsole(func(pool.ConsoleLine) { running <- struct{}{} }))
	calls := []*pool.Pending[any]{pool.Start[any](ctx, hang)}
	<-running
	for range 3 {
		calls = append(calls, pool.Start[any](ctx, hang))
	}
	assert.ErrorIs(t, guardError(t, p, "hang"), pool.ErrOverloaded)
	cancel()
	for _, call := range calls {
		_, err := call.Wait()
		assert.ErrorIs(t, err, context.Canceled)
	}
}

func TestLimitOnConsoleOutputCutsWithANotice(t *testing.T) {
	p := guardedPool(t, pool.Config{MaxConsoleBytes: 10_000, MaxSize: 1}, `export function print(n) { while (n--) console.log("x".repeat(99)); return 1 }`)
	printed := func(n int) (lines []string) {
		_, err := pool.Call[int](t.Context(), p.Func("m", "print", pool.WithConsole(func(line pool.ConsoleLine) { lines = append(lines, line.Text) })), n)
		require.NoError(t, err)
		return lines
	}
	lines := printed(100_000)
	assert.Less(t, len(lines), 110)
	assert.Contains(t, lines[len(lines)-1], "cut")
	assert.Len(t, printed(5), 5)
}
