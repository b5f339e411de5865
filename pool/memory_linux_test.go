package pool_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

const hoarder = `
const kept = [];
const makers = {
  heap: () => new Array(131072).fill(0.5),
  strings: () => crypto.randomUUID().repeat(29000).toUpperCase(),
  buffers: () => new Uint8Array(1 << 20),
  wasm: () => new WebAssembly.Memory({ initial: 16 }),
};
export function keep(kind, megabytes) { while (megabytes--) kept.push(makers[kind]()); return 1 }
export function borrow(kind, megabytes) { return Array.from({ length: megabytes }, makers[kind]).length }
`

func TestMemoryLimitCoversEveryKindOfMemory(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1, MemoryLimit: 64 << 20}, hoarder)
	for _, kind := range []string{"heap", "strings", "buffers", "wasm"} {
		assert.Contains(t, failure(t, pool.ErrMemory, p.Func("m", "keep"), kind, 100).Message, "64 MiB", kind)
		assert.Equal(t, 40, must[int](t, p.Func("m", "borrow"), kind, 40), kind)
	}
}

func TestSlowLeakFailsNoCall(t *testing.T) {
	for _, kind := range []string{"heap", "strings", "buffers", "wasm"} {
		p := start(t, pool.Config{MaxSize: 1, MemoryLimit: 64 << 20}, hoarder)
		leaks := make([][]any, 200)
		for i := range leaks {
			leaks[i] = []any{kind, 1}
		}
		for _, result := range pool.Batch[int](t.Context(), p.Func("m", "keep"), leaks) {
			require.NoError(t, result.Err, kind)
		}
		assert.NotZero(t, p.Stats().Restarts["near_memory_limit"], kind)
	}
}

func TestGarbageIsNoLeak(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1, MemoryLimit: 64 << 20}, hoarder)
	for range 30 {
		for _, kind := range []string{"heap", "buffers"} {
			must[int](t, p.Func("m", "borrow"), kind, 20)
		}
	}
	assert.Empty(t, p.Stats().Restarts)
}
