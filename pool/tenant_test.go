package pool_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

func tenants(n int) (modules []pool.Module) {
	for i := range n {
		name := fmt.Sprint("t", i)
		modules = append(modules, pool.Module{Name: name, Tenant: name, Source: toolbox + `export const pid = () => Deno.pid;`})
	}
	return modules
}

func TestFloodingTenantsTakeTurnsOnTooFewWorkers(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 2, Modules: tenants(4)}, toolbox)
	var owners sync.Map
	var served, callers sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	for caller := range 32 {
		tenant := fmt.Sprint("t", caller%4)
		served.Add(1)
		callers.Go(func() {
			for calls := 1; ctx.Err() == nil; calls++ {
				pid, err := pool.Call[int](t.Context(), p.Func(tenant, "pid"))
				assert.NoError(t, err)
				owner, _ := owners.LoadOrStore(pid, tenant)
				assert.Equal(t, tenant, owner)
				assert.LessOrEqual(t, p.Stats().Workers, 2)
				if calls == 20 {
					served.Done()
				}
			}
		})
	}
	served.Wait()
	stop()
	callers.Wait()
}

func TestHangingTenantLeavesAWorkerAndQueueForOthers(t *testing.T) {
	g := newGate()
	p := start(t, pool.Config{MaxSize: 3, MaxQueue: 5, HostFuncs: g.funcs(), Modules: tenants(1)}, toolbox)
	calls := holdAtGate(t, p, g, "m", 2)
	for range 5 {
		calls = append(calls, pool.Start[int](t.Context(), p.Func("m", "act"), "gate", 0))
	}
	failure(t, pool.ErrOverloaded, p.Func("m", "next"))
	assert.Equal(t, 3, must[int](t, p.Func("t0", "add"), 1, 2))
	assert.Empty(t, g.arrivals)
	g.open()
	assert.Empty(t, failures(calls))
}

func TestNetworksDoNotShareAProcess(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1}, toolbox)
	closed := must[string](t, p.Func("m", "who"))
	assert.Empty(t, p.Workers()[0].NetFlags)
	assert.NotEqual(t, closed, must[string](t, p.Func("m", "who", pool.WithNetwork(pool.Allow("example.com")))))
	assert.Equal(t, []string{"--allow-net=example.com"}, p.Workers()[0].NetFlags)
	failure(t, pool.ErrValue, p.Func("m", "who", pool.WithNetwork(pool.Allow("a b"))))
}

func TestSlowCallsLeaveAWorkerToQuickOnes(t *testing.T) {
	g := newGate()
	p := start(t, pool.Config{MaxSize: 3, HostFuncs: g.funcs()}, toolbox)
	add := p.Func("m", "add")
	warmUp(t, add, 1, 2)
	slow := holdAtGate(t, p, g, "m", 3)
	for range 10 {
		slow = append(slow, pool.Start[int](t.Context(), p.Func("m", "act"), "gate", 0))
	}
	quick := pool.Start[int](t.Context(), add, 1, 2)
	g.passes <- struct{}{}
	assert.Empty(t, failures([]*pool.Pending[int]{quick}), "it goes ahead of the ten that came first")
	g.open()
	assert.Empty(t, failures(slow))
}

func TestReservationKeepsOrderAndState(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 2, MaxExecutions: 5, RecycleOnError: true}, toolbox+`export const alsoNext = next;`)
	must[int](t, p.Func("m", "next"))
	r, err := p.Reserve(t.Context())
	require.NoError(t, err)

	var calls []*pool.Pending[int]
	for i := range 500 {
		calls = append(calls, pool.Start[int](t.Context(), r.Func("m", []string{"next", "alsoNext", "next"}[i%3])))
	}
	for i, call := range calls {
		got, err := call.Wait()
		require.NoError(t, err)
		require.Equal(t, i+1, got)
	}
	failure(t, pool.ErrThrown, r.Func("m", "fail"))
	require.NoError(t, p.Register(t.Context(), pool.Module{Name: "m", Source: `export const next = () => -1`}))
	assert.Equal(t, 501, must[int](t, r.Func("m", "next")))
	assert.Equal(t, "reserved", p.Workers()[1].State)

	failure(t, pool.ErrTimeout, r.Func("m", "spin", pool.WithTimeout(20*time.Millisecond)))
	assert.Equal(t, 1, must[int](t, r.Func("m", "next")))
	assert.Equal(t, 1, r.Restarts())

	r.Release()
	r.Release()
	failure(t, pool.ErrClosed, r.Func("m", "next"))
	assert.Len(t, p.Workers(), 1)
}

func TestReservationsWaitForRoomUnlessDedicated(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1, Modules: tenants(1)}, toolbox)
	first, err := p.Reserve(t.Context())
	require.NoError(t, err)
	failure(t, pool.ErrNoModule, first.Func("t0", "next"))
	failure(t, pool.ErrDenied, first.Func("m", "next", pool.WithNetwork(pool.AllowAll())))

	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = p.Reserve(brief)
	assert.ErrorIs(t, err, pool.ErrCanceled)

	dedicated, err := p.Reserve(t.Context(), pool.Dedicated(), pool.ForTenant("t0"))
	require.NoError(t, err)
	for _, name := range []string{"a", "b"} {
		require.NoError(t, dedicated.Register(t.Context(), pool.Module{Name: name, Source: toolbox}))
		assert.Equal(t, 1, must[int](t, dedicated.Func(name, "next")))
	}
	failure(t, pool.ErrNoModule, p.Func("a", "next"))

	waiting := pool.Start[int](t.Context(), p.Func("m", "next"))
	first.Release()
	assert.Empty(t, failures([]*pool.Pending[int]{waiting}))
}

func TestDedicatedWorkerStandsInForTheWarmOneUntilThatIsNeeded(t *testing.T) {
	p := start(t, pool.Config{}, toolbox)
	_, err := p.Reserve(t.Context(), pool.Dedicated())
	require.NoError(t, err)
	eventually(t, func() bool { return p.Stats().Workers == 1 })
	assert.Equal(t, "reserved", p.Workers()[0].State)

	assert.Equal(t, 1, must[int](t, p.Func("m", "next")))
	assert.Equal(t, 2, p.Stats().Workers)
}
