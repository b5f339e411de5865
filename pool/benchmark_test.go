package pool_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

// These time the pool's own overhead, for profiling. scripts/bench has the comparisons.
const overhead = `
export const add = (a, b) => a + b;
export const addAsync = async (a, b) => a + b;
export const addLater = (a, b) => new Promise((resolve) => setImmediate(resolve, a + b));
export function addLogging(a, b) { console.log("adding", a, b); return a + b }
export function addThrowing() { throw new Error("no") }
export const addViaHost = (a, b) => hostAdd(a, b);
export function addOnHost(n) { while (n--) hostAdd(3, 4) }
export default { addFromCache(n) { while (n--) this.context.cache.get("k") } };
export function* count(n) { while (n--) yield n }
`

func benchmarkPool(b *testing.B) *pool.Pool {
	p, err := pool.New(b.Context(), pool.Config{
		MinSize: runtime.GOMAXPROCS(0), MaxSize: runtime.GOMAXPROCS(0),
		Modules:   []pool.Module{{Name: "m", Source: overhead}},
		HostFuncs: map[string]pool.HostFunc{"hostAdd": func(_ context.Context, a, b int) int { return a + b }},
	})
	require.NoError(b, err)
	b.Cleanup(p.Close)
	return p
}

func BenchmarkCall(b *testing.B) {
	p := benchmarkPool(b)
	for _, name := range []string{"add", "addAsync", "addLater", "addViaHost", "addLogging", "addThrowing"} {
		fn := p.Func("m", name, pool.WithConsole(func(pool.ConsoleLine) {}))
		for _, callers := range []int{1, 2, 8, 64, 512} {
			b.Run(fmt.Sprintf("%s/%d", name, callers), func(b *testing.B) {
				b.ReportAllocs()
				var group sync.WaitGroup
				for range callers {
					group.Go(func() {
						for range b.N / callers {
							if _, err := pool.Call[int](context.Background(), fn, 3, 4); (err != nil) != (name == "addThrowing") {
								b.Error(err)
							}
						}
					})
				}
				group.Wait()
			})
		}
	}
}

func BenchmarkBatch(b *testing.B) {
	add := benchmarkPool(b).Func("m", "add")
	lists := make([][]any, b.N)
	for i := range lists {
		lists[i] = []any{3, 4}
	}
	b.ResetTimer()
	assert.Equal(b, 7, pool.Batch[int](b.Context(), add, lists)[b.N-1].Value)
}

func BenchmarkStream(b *testing.B) {
	count := benchmarkPool(b).Func("m", "count")
	b.ResetTimer()
	for _, err := range pool.Stream[int](b.Context(), count, b.N) {
		if err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkRequest(b *testing.B) {
	p := benchmarkPool(b)
	require.NoError(b, p.Cache("").Set("k", 7, 0))
	for _, name := range []string{"addOnHost", "addFromCache"} {
		b.Run(name, func(b *testing.B) {
			_, err := pool.Call[any](b.Context(), p.Func("m", name), b.N)
			require.NoError(b, err)
		})
	}
}

func BenchmarkFirstAnswer(b *testing.B) {
	for b.Loop() {
		p, err := pool.New(b.Context(), pool.Config{Modules: []pool.Module{{Name: "m", Source: overhead}}})
		require.NoError(b, err)
		_, err = pool.Call[int](b.Context(), p.Func("m", "add"), 3, 4)
		require.NoError(b, err)
		b.StopTimer()
		b.ReportMetric(float64(p.Workers()[0].MemoryBytes>>10)/1024, "MiB")
		p.Close()
		b.StartTimer()
	}
}
