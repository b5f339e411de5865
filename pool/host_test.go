package pool_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

func TestHostFunctions(t *testing.T) {
	type item struct {
		SKU   string `json:"sku"`
		Count int8   `json:"count"`
	}
	type key struct{}
	errSoldOut := errors.New("sold öut")
	ended := make(chan struct{})
	p := start(t, pool.Config{
		Modules: []pool.Module{{Name: "shop", Tenant: "acme", Source: `
			export const call = (name, ...args) => globalThis[name](...args);
			export function caught(name) { try { globalThis[name]() } catch (e) { return [e instanceof Error, e.name, e.message] } }`}},
		HostFuncs: map[string]pool.HostFunc{
			"price": func(_ context.Context, i item, each float64) (float64, error) { return float64(i.Count) * each, nil },
			"about": func(ctx context.Context) []any { return []any{pool.CallerOf(ctx), ctx.Value(key{})} },
			"order": func(context.Context) error { return errSoldOut },
			"crash": func(context.Context) { panic("bug") },
			"block": func(ctx context.Context) { <-ctx.Done(); close(ended) },
		},
	}, toolbox)
	call, caught := p.Func("shop", "call"), p.Func("shop", "caught")

	assert.Equal(t, 7.5, must[float64](t, call, "price", item{"a", 3}, 2.5))
	assert.Contains(t, failure(t, pool.ErrThrown, call, "price", map[string]int{"count": 300}).Message, "arg1.count")

	about, err := pool.Call[[]any](context.WithValue(t.Context(), key{}, "traced"), call, "about")
	require.NoError(t, err)
	assert.Equal(t, []any{map[string]any{"Module": "shop", "Func": "call", "Tenant": "acme"}, "traced"}, about)

	assert.Equal(t, []any{true, "HostError", "sold öut"}, must[[]any](t, caught, "order"))
	assert.Equal(t, pool.KindThrown, failure(t, errSoldOut, call, "order").Kind)
	assert.Contains(t, failure(t, pool.ErrThrown, caught, "crash").Message, "panicked: bug")
	assert.Empty(t, p.Stats().Restarts)

	failure(t, pool.ErrTimeout, p.Func("shop", "call", pool.WithTimeout(200*time.Millisecond)), "block")
	<-ended
}

const cacheUser = `export default { use(method, ...args) { return this.context.cache[method](...args) ?? "none" } }`

func TestCacheIsPerTenantAndOutlivesWorkers(t *testing.T) {
	p := start(t, pool.Config{Modules: []pool.Module{{Name: "other", Tenant: "b", Source: cacheUser}}}, cacheUser)
	use, cache := p.Func("m", "use"), p.Cache("")

	must[any](t, use, "set", "ké", map[string]any{"bytes": []byte{1}, "n": 2})
	require.NoError(t, p.Recycle())
	want := map[string]any{"bytes": []byte{1}, "n": 2.0}
	assert.Equal(t, want, must[any](t, use, "get", "ké"))
	assert.Equal(t, "none", must[any](t, p.Func("other", "use"), "get", "ké"))

	var got map[string]any
	found, err := cache.Get("ké", &got)
	require.NoError(t, err)
	assert.True(t, found)
	assert.Equal(t, want, got)
	_, err = cache.Get("ké", new(int))
	assert.ErrorIs(t, err, pool.ErrValue)

	require.NoError(t, cache.Set("go", []int{1, 2}, 0))
	assert.Equal(t, []int{1, 2}, must[[]int](t, use, "get", "go"))
	assert.True(t, must[bool](t, use, "delete", "go"))
	assert.False(t, must[bool](t, use, "delete", "go"))
	assert.True(t, cache.Delete("ké"))

	must[any](t, use, "set", "brief", 1, map[string]int{"ttl": 20})
	eventually(t, func() bool { found, _ := cache.Get("brief", new(int)); return !found })
	assert.Contains(t, failure(t, pool.ErrThrown, use, "set", "k", 1, map[string]int{"ttl": -1}).Message, "ttl")
}

func TestCacheIsBoundedInBytes(t *testing.T) {
	use := start(t, pool.Config{CacheBytes: 10_000}, cacheUser).Func("m", "use")
	text := strings.Repeat("x", 1000)
	for i := range 50 {
		must[any](t, use, "set", i, text)
	}
	assert.Equal(t, "none", must[string](t, use, "get", 0))
	assert.Equal(t, text, must[string](t, use, "get", 49))
	assert.Contains(t, failure(t, pool.ErrThrown, use, "set", "big", strings.Repeat(text, 11)).Message, "too large")
}
