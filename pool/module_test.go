package pool_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

func version(n int) pool.Module {
	return pool.Module{Name: "v", Source: fmt.Sprintf(`export function act(how) { if (how === "gate") gate(); return %d }`, n)}
}

func TestBadModulesAreRefusedWithTheirPlace(t *testing.T) {
	p := start(t, pool.Config{EvaluationTimeout: time.Second, Modules: []pool.Module{version(1)}}, toolbox)
	for _, bad := range []struct {
		source   string
		sentinel error
		line     int
	}{
		{"export const a = 1;\n\nlet = ;", pool.ErrCompile, 3},
		{"export const a = 1;\nthrow new Error('no');", pool.ErrLoad, 2},
		{"Deno.readTextFileSync('x')", pool.ErrDenied, 1},
		{"for (;;);", pool.ErrLoad, 0},
		{"export {}; await new Promise(() => {})", pool.ErrLoad, 0},
		{"Deno.exit(0)", pool.ErrLoad, 0},
		{"new MessageChannel().port1.onmessage = () => {}", pool.ErrLoad, 0},
	} {
		module := pool.Module{Name: "v", Filename: "bad.js", Source: bad.source}
		_, atStart := pool.New(t.Context(), pool.Config{EvaluationTimeout: 500 * time.Millisecond, Modules: []pool.Module{module}})
		for _, err := range []error{atStart, p.Register(t.Context(), module)} {
			refusal := asRuntimeError(t, bad.sentinel, err)
			assert.Equal(t, []any{"bad.js", bad.line}, []any{refusal.File, refusal.Line}, bad.source)
		}
		assert.Equal(t, 1, must[int](t, p.Func("v", "act")), "the old code stays")
	}
}

func TestRunningCallsFinishOnTheOldCodeAndQueuedOnesSeeTheNew(t *testing.T) {
	g := newGate()
	p := start(t, pool.Config{MaxSize: 1, HostFuncs: g.funcs(), Modules: []pool.Module{version(1)}}, toolbox)
	running := holdAtGate(t, p, g, "v", 1)[0]
	queued, orphaned := pool.Start[int](t.Context(), p.Func("v", "act")), pool.Start[int](t.Context(), p.Func("m", "next"))
	moved := version(2)
	moved.Tenant = "other"
	require.NoError(t, p.Restore(moved))
	p.Unregister("m")
	g.open()

	for want, call := range map[int]*pool.Pending[int]{1: running, 2: queued} {
		got, err := call.Wait()
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := orphaned.Wait()
	assert.ErrorIs(t, err, pool.ErrNoModule)
	assert.Equal(t, "other", p.Workers()[0].Tenant)
}

func TestRegisterUnderLoadFailsNoCall(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 2, Modules: []pool.Module{version(0)}}, toolbox)
	var registered atomic.Int64
	var callers sync.WaitGroup
	const versions = 50
	for range 8 {
		callers.Go(func() {
			for least := int64(0); least < versions; least = registered.Load() {
				got, err := pool.Call[int64](t.Context(), p.Func("v", "act"))
				if !assert.NoError(t, err) || !assert.GreaterOrEqual(t, got, least) {
					return
				}
			}
		})
	}
	for n := 1; n <= versions; n++ {
		assert.NoError(t, p.Register(t.Context(), version(n)))
		registered.Store(int64(n))
	}
	callers.Wait()
}

func TestReplacedModulesDoNotPileUp(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1, MemoryLimit: 64 << 20}, toolbox)
	for n := range 300 {
		module := version(n)
		module.Source += `; export const ballast = new Array(100_000).fill(0.5);`
		require.NoError(t, p.Register(t.Context(), module))
		require.Equal(t, n, must[int](t, p.Func("v", "act")))
	}
	assert.Less(t, p.Workers()[0].MemoryBytes, int64(100<<20))
}

func TestModuleIsLoadedOnFirstUse(t *testing.T) {
	var loads atomic.Int32
	p := start(t, pool.Config{MaxSize: 1, HostFuncs: map[string]pool.HostFunc{"loaded": func(context.Context) { loads.Add(1) }}}, toolbox)
	var modules []pool.Module
	for n := range 10_000 {
		modules = append(modules, pool.Module{Name: fmt.Sprint(n), Source: fmt.Sprintf("loaded(); export const f = () => %d", n)})
	}
	require.NoError(t, p.Restore(append(modules, pool.Module{Name: "bad", Source: "throw 1"})...))
	require.NoError(t, p.Recycle())
	assert.Equal(t, 77, must[int](t, p.Func("77", "f")))
	assert.EqualValues(t, 1, loads.Load())
	failure(t, pool.ErrLoad, p.Func("bad", "f"))
	assert.Less(t, len(failure(t, pool.ErrNoModule, p.Func("x", "f")).Message), 500)
}

func TestCheckRegistersNothing(t *testing.T) {
	p := start(t, pool.Config{}, toolbox)
	functions, err := p.Check(t.Context(), version(1))
	require.NoError(t, err)
	assert.Equal(t, []string{"act"}, functions)
	failure(t, pool.ErrNoModule, p.Func("v", "act"))
	failure(t, pool.ErrNoFunction, p.Func("m", strings.Repeat("x", 2000)))
}

func TestTopLevelMayStartShortWorkForCallsToAwait(t *testing.T) {
	const source = `
		const ready = new Promise((resolve) => setTimeout(resolve, 5, "ready"));
		const digest = crypto.subtle.digest("SHA-256", new Uint8Array(1));
		setInterval(() => { for (;;); }, 400);
		const f = async () => [await ready, (await digest).byteLength];`
	for _, form := range []string{source, source + "export { f }"} {
		p := start(t, pool.Config{Modules: []pool.Module{{Name: "second", Source: form}}}, form)
		for _, module := range []string{"m", "second"} {
			assert.Equal(t, []any{"ready", 32.0}, must[[]any](t, p.Func(module, "f")))
		}
		assert.Empty(t, p.Stats().Restarts)
	}
}

func TestWorkerDropsModulesBeforeTheyFillIt(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1, MemoryLimit: 32 << 20}, toolbox)
	for n := range 200 {
		name := fmt.Sprint(n)
		require.NoError(t, p.Restore(pool.Module{Name: name, Source: "function f() { return " + name + " }"}))
	}
	for n := range 400 {
		require.Equal(t, n%200, must[int](t, p.Func(fmt.Sprint(n%200), "f")))
	}
	assert.Empty(t, p.Stats().Restarts)
}
