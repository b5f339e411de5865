package integration_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

const tenantScript = `
	export const pid = () => Deno.pid;
	export const hang = () => new Promise(() => {});
	export const nap = () => new Promise((resolve) => setTimeout(resolve, 20))`

// tenantPool has one module for each tenant, under the tenant's name.
func tenantPool(t *testing.T, size int, tenants ...string) *pool.Pool {
	t.Helper()
	config := pool.Config{MaxSize: size, ExecutionTimeout: time.Hour}
	for _, tenant := range tenants {
		config.Modules = append(config.Modules, pool.Module{Name: tenant, Tenant: tenant, Source: tenantScript})
	}
	p, err := pool.New(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

func TestTenantsNeverShareAProcessAndShareOneMaxSize(t *testing.T) {
	tenants := []string{"a", "b", "c", "d"}
	p := tenantPool(t, 2, tenants...)
	var owners sync.Map
	var callers sync.WaitGroup
	for _, tenant := range append(tenants, tenants...) {
		callers.Go(func() {
			for range 10 {
				pid, err := pool.Call[int](t.Context(), p.Func(tenant, "pid"))
				assert.NoError(t, err)
				owner, _ := owners.LoadOrStore(pid, tenant)
				assert.Equal(t, tenant, owner)
				assert.LessOrEqual(t, len(p.Workers()), 2)
			}
		})
	}
	callers.Wait()
}

func TestTenantThatHangsCannotHoldEveryWorker(t *testing.T) {
	p := tenantPool(t, 3, "hog", "other")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for range 20 {
		pool.Start[any](ctx, p.Func("hog", "hang"))
	}
	require.Eventually(t, func() bool { return p.Stats().Busy >= 2 }, patience, pollInterval)
	for range 5 {
		_, err := pool.Call[any](ctx, p.Func("other", "nap"))
		require.NoError(t, err)
	}
}

func TestTenantsTakeTurnsUnderAFlood(t *testing.T) {
	const flood = 5000
	p := tenantPool(t, 1, "flood", "b", "c")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var answered atomic.Int64
	defer p.Observe(func(pool.CallInfo) { answered.Add(1) })()
	for range flood {
		pool.Start[any](ctx, p.Func("flood", "nap"))
	}
	for _, tenant := range []string{"b", "c", "b"} {
		_, err := pool.Call[any](ctx, p.Func(tenant, "nap"))
		require.NoError(t, err)
	}
	assert.Less(t, answered.Load(), int64(flood/10))
}

func TestTenantWorkerLoadsOnlyTheModulesItUses(t *testing.T) {
	var loads atomic.Int64
	p := guardedPool(t, pool.Config{MaxSize: 1, HostFuncs: map[string]pool.HostFunc{
		"loaded": func(context.Context) { loads.Add(1) },
	}}, `export const exit = () => Deno.exit()`)
	modules := make([]pool.Module, 10_000)
	for i := range modules {
		modules[i] = pool.Module{Name: fmt.Sprint("m", i), Source: fmt.Sprintf("await loaded(); export const f = () => %d", i)}
	}
	require.NoError(t, p.Restore(modules...))
	require.ErrorIs(t, guardError(t, p, "exit"), pool.ErrCrashed)

	n, err := pool.Call[int](t.Context(), p.Func("m7777", "f"))
	require.NoError(t, err)
	assert.Equal(t, 7777, n)
	assert.EqualValues(t, 1, loads.Load())
}
