package pool_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

func TestCallsSyncAndAsyncFunctions(t *testing.T) {
	p := start(t, pool.Config{Modules: []pool.Module{
		{Name: "other", Source: `export default { async twice(n) { return 2 * n } }`},
	}}, toolbox)

	assert.Equal(t, 3, must[int](t, p.Func("m", "add"), 1, 2))
	assert.Equal(t, "late", must[string](t, p.Func("m", "sleep"), 10, "late"))
	assert.Equal(t, 8, must[int](t, p.Func("other", "twice"), 4))
	assert.JSONEq(t, `{"a":[1]}`, string(must[json.RawMessage](t, p.Func("m", "echo"), json.RawMessage(`{"a":[1]}`))))
	assert.Equal(t, 7, must[int](t, p.Func("m", "add"), pool.JSONArgs(`[3,4]`)))

	stats := p.Stats()
	assert.Equal(t, []int{1, 1, 0}, []int{stats.Workers, stats.Idle, stats.Busy}, "calls in turn need one worker")
	assert.EqualValues(t, 5, stats.Calls)
	assert.Equal(t, 5, p.Workers()[0].Executions)
}

func TestEachOfManyCallersGetsItsOwnAnswer(t *testing.T) {
	echo := start(t, pool.Config{}, toolbox).Func("m", "echo")
	var callers sync.WaitGroup
	for caller := range 50 {
		callers.Go(func() {
			for i := range 200 {
				got, err := pool.Call[int](t.Context(), echo, 1000*caller+i)
				assert.NoError(t, err)
				assert.Equal(t, 1000*caller+i, got)
			}
		})
	}
	callers.Wait()
}

func TestThrownErrorKeepsItsDetailsAndItsWorker(t *testing.T) {
	p := start(t, pool.Config{}, toolbox)
	before := must[string](t, p.Func("m", "who"))

	err := failure(t, pool.ErrThrown, p.Func("m", "fail"))
	assert.Equal(t, []string{"m", "fail", "TypeError", "no stock", "m.js"}, []string{err.Module, err.Func, err.Name, err.Message, err.File})
	assert.Equal(t, map[string]any{"code": "E42"}, err.Fields)
	assert.Equal(t, 9, err.Line)
	assert.Contains(t, err.Stack, "m.js:9:")
	assert.Equal(t, before, must[string](t, p.Func("m", "who")))
}

func TestUnusualThrows(t *testing.T) {
	p := start(t, pool.Config{}, `
		export function text() { throw "plain" }
		export function object() { throw { status: 7 } }
		export function caused() { throw new Error("outer", { cause: new RangeError("inner") }) }
		export function cyclic() { const e = Object.assign(new Error("loop"), { code: 1 }); e.self = e; e.cause = e; throw e }
		export function unreadable() { throw new Proxy({}, { get() { throw 1 } }) }`)

	assert.Equal(t, "plain", failure(t, pool.ErrThrown, p.Func("m", "text")).Message)
	assert.EqualValues(t, 7, failure(t, pool.ErrThrown, p.Func("m", "object")).Fields["status"])
	assert.Equal(t, "inner", failure(t, pool.ErrThrown, p.Func("m", "caused")).Cause.Message)
	cyclic := failure(t, pool.ErrThrown, p.Func("m", "cyclic"))
	assert.Equal(t, "loop", cyclic.Message)
	assert.EqualValues(t, 1, cyclic.Fields["code"])
	assert.Contains(t, failure(t, pool.ErrThrown, p.Func("m", "unreadable")).Message, "cannot be read")
	assert.Empty(t, p.Stats().Restarts)
}

func TestUnknownNamesListTheKnownOnes(t *testing.T) {
	p := start(t, pool.Config{}, `export function Parse() {} export const size = 1`)
	assert.Contains(t, failure(t, pool.ErrNoModule, p.Func("n", "f")).Message, "has m")
	assert.Contains(t, failure(t, pool.ErrNoFunction, p.Func("m", "parse")).Message, "Parse")
	assert.Contains(t, failure(t, pool.ErrNoFunction, p.Func("m", "size")).Message, `"size"`)
	assert.Equal(t, []string{"Parse"}, p.Functions("m"))
}

func TestTimeoutReplacesTheWorker(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1, ExecutionTimeout: 100 * time.Millisecond},
		toolbox+`export const never = () => new Promise(() => {});`)

	assert.Contains(t, failure(t, pool.ErrTimeout, p.Func("m", "spin")).Message, "100ms")
	eventually(t, func() bool { return p.Stats().Idle == 1 })
	assert.Contains(t, failure(t, pool.ErrTimeout, p.Func("m", "never", pool.WithTimeout(50*time.Millisecond))).Message, "50ms")
	assert.Equal(t, 1, must[int](t, p.Func("m", "sleep", pool.WithTimeout(patience)), 200, 1))
	assert.Equal(t, map[string]uint64{"timeout": 2}, p.Stats().Restarts)
}

func TestTimeInTheQueueIsNotChargedToACall(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1}, toolbox)
	slow := pool.Start[int](t.Context(), p.Func("m", "sleep"), 1200, 1)
	assert.Equal(t, 3, must[int](t, p.Func("m", "add", pool.WithTimeout(time.Second)), 1, 2))
	_, err := slow.Wait()
	assert.NoError(t, err)
}

func TestCancelledCallsReturnQueuedOrRunning(t *testing.T) {
	g := newGate()
	p := start(t, pool.Config{MaxSize: 1, HostFuncs: g.funcs()}, toolbox+`export function stuck() { gate(); spin() }`)
	runningCtx, cancelRunning := context.WithCancel(t.Context())
	running := pool.Start[any](runningCtx, p.Func("m", "stuck"))
	g.await(t, 1)
	g.open()

	queuedCtx, cancelQueued := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancelQueued()
	_, err := pool.Call[int](queuedCtx, p.Func("m", "next"))
	assert.ErrorIs(t, err, pool.ErrCanceled)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Zero(t, p.Stats().Queued)

	cancelRunning()
	_, err = running.Wait()
	assert.ErrorIs(t, err, pool.ErrCanceled)
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, 1, must[int](t, p.Func("m", "next")), "the queued call never ran")
	assert.Equal(t, map[string]uint64{"canceled": 1}, p.Stats().Restarts)
}

func TestFullQueueRefusesCallsButNotABatch(t *testing.T) {
	g := newGate()
	p := start(t, pool.Config{MaxSize: 1, MaxQueue: 2, HostFuncs: g.funcs()}, toolbox)
	act := p.Func("m", "act")
	accepted := []*pool.Pending[int]{pool.Start[int](t.Context(), act, "gate", 0)}
	g.await(t, 1)
	accepted = append(accepted, pool.Start[int](t.Context(), act, "", 1), pool.Start[int](t.Context(), act, "", 2))
	assert.Contains(t, failure(t, pool.ErrOverloaded, act, "", 3).Message, "2 calls")
	g.open()
	for i, call := range accepted {
		got, err := call.Wait()
		require.NoError(t, err)
		assert.Equal(t, i, got)
	}

	for i, result := range pool.Batch[int](t.Context(), p.Func("m", "next"), make([][]any, 100)) {
		assert.Equal(t, pool.Result[int]{Value: i + 1}, result)
	}
}

func TestValuesPastTheLimitCostNoWorker(t *testing.T) {
	p := start(t, pool.Config{MaxValueBytes: 1 << 10},
		toolbox+"export const big = () => 'x'.repeat(5000); export function loud() { throw new Error(big()) } //"+strings.Repeat("x", 5000))
	failure(t, pool.ErrValue, p.Func("m", "echo"), strings.Repeat("x", 5000))
	failure(t, pool.ErrValue, p.Func("m", "big"))
	assert.Contains(t, failure(t, pool.ErrThrown, p.Func("m", "loud")).Message, "xxx")
	_, err := pool.Call[int8](t.Context(), p.Func("m", "add"), 200, 100)
	assert.ErrorIs(t, err, pool.ErrValue)
	assert.Empty(t, p.Stats().Restarts)
}

func TestObserverSeesEachCall(t *testing.T) {
	p := start(t, pool.Config{}, toolbox)
	var seen []pool.CallInfo
	stop := p.Observe(func(info pool.CallInfo) { seen = append(seen, info) })
	must[any](t, p.Func("m", "sleep"), 20, 0)
	failure(t, pool.ErrNoModule, p.Func("n", "f"))
	stop()
	must[any](t, p.Func("m", "next"))

	require.Len(t, seen, 2)
	assert.Equal(t, "sleep", seen[0].Func)
	assert.GreaterOrEqual(t, seen[0].Ran, 19*time.Millisecond)
	assert.Equal(t, p.Workers()[0].ID, seen[0].Worker)
	assert.Equal(t, pool.KindNoModule, seen[1].Err.Kind)
}
