package pool_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

// acts returns argument lists for "act" that do nothing, but for those that special names.
func acts(n int, special map[int]string) [][]any {
	lists := make([][]any, n)
	for i := range lists {
		lists[i] = []any{special[i], i}
	}
	return lists
}

func TestBadCallInABatchFailsAlone(t *testing.T) {
	for _, size := range []int{1, 4} {
		p := start(t, pool.Config{MaxSize: size, ExecutionTimeout: time.Second}, toolbox)
		act := p.Func("m", "act")
		warmUp(t, act, "", 0)
		failures := map[int]error{100: pool.ErrTimeout, 900: pool.ErrCrashed, 901: pool.ErrCrashed, 1500: pool.ErrThrown}

		for i, result := range pool.Batch[int](t.Context(), act, acts(3000, map[int]string{100: "spin", 900: "exit", 901: "exit", 1500: "throw"})) {
			if failures[i] != nil {
				require.ErrorIs(t, result.Err, failures[i])
			} else {
				require.Equal(t, pool.Result[int]{Value: i}, result)
			}
		}
		assert.EqualValues(t, 3050, p.Stats().Calls)
	}
}

func TestCallsBehindAStuckOneMoveOnAndRunOnce(t *testing.T) {
	g := newGate()
	var runs sync.Map
	funcs := g.funcs()
	funcs["ran"] = func(_ context.Context, i int) {
		_, again := runs.LoadOrStore(i, true)
		assert.False(t, again, "call %d ran twice", i)
	}
	p := start(t, pool.Config{MaxSize: 2, HostFuncs: funcs},
		toolbox+`export function counted(how, i) { if (i >= 0) ran(i); return act(how, i) }`)
	counted := p.Func("m", "counted")
	warmUp(t, counted, "", -1)

	var calls []*pool.Pending[int]
	for _, args := range acts(200, map[int]string{20: "gate"}) {
		calls = append(calls, pool.Start[int](t.Context(), counted, args...))
	}
	for i, call := range calls {
		if i != 20 {
			got, err := call.Wait()
			require.NoError(t, err)
			require.Equal(t, i, got)
		}
	}
	g.await(t, 1)
	assert.False(t, calls[20].Ready())
	g.open()
	_, err := calls[20].Wait()
	assert.NoError(t, err)
}

func TestOneWorkerRunsCallsInOrderDespiteSlowOnes(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1}, `
		let count = 0;
		export function next() {
			if (count % 500 === 250) for (const end = Date.now() + 12; Date.now() < end;);
			return count++;
		}`)
	for i, result := range pool.Batch[int](t.Context(), p.Func("m", "next"), make([][]any, 5000)) {
		require.Equal(t, pool.Result[int]{Value: i}, result)
	}
}

func TestLongRunsDeliverEveryLineAndResultInOrder(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1}, `export function fill(i, size) { console.log(i); return "x".repeat(size) }`)
	var lines, want []string
	fill := p.Func("m", "fill", pool.WithConsole(func(line pool.ConsoleLine) { lines = append(lines, line.Text) }))
	calls := make([][]any, 5000)
	for i := range calls {
		// Now and then a result is more than the pipe holds.
		calls[i], want = []any{i, i % 1000 / 990 * 100_000}, append(want, strconv.Itoa(i))
	}
	for i, result := range pool.Batch[string](t.Context(), fill, calls) {
		require.NoError(t, result.Err)
		require.Len(t, result.Value, calls[i][1].(int))
	}
	assert.Equal(t, want, lines)
}

func TestMaxExecutionsIsExactInABatch(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1, MaxExecutions: 70}, toolbox)
	for i, result := range pool.Batch[int](t.Context(), p.Func("m", "next"), make([][]any, 300)) {
		require.Equal(t, pool.Result[int]{Value: i%70 + 1}, result)
	}
	assert.Equal(t, map[string]uint64{"max_executions": 4}, p.Stats().Restarts)
}

func TestSuccessorIsReadyBeforeAWorkerRetires(t *testing.T) {
	loads := make(chan struct{}, 10)
	p := start(t, pool.Config{MaxSize: 1, MaxExecutions: 10, HostFuncs: map[string]pool.HostFunc{
		"loaded": func(context.Context) { loads <- struct{}{} },
	}}, toolbox+`loaded();`)
	for range 9 {
		must[int](t, p.Func("m", "next"))
	}
	eventually(t, func() bool { return len(loads) == 2 })
	assert.Equal(t, 10, must[int](t, p.Func("m", "next")))
	assert.Equal(t, 1, must[int](t, p.Func("m", "next")))
	assert.Len(t, loads, 2)
}

func TestRecycleOnErrorGivesTheNextCallAFreshWorker(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1, RecycleOnError: true},
		toolbox+`export function counted(how) { act(how); return next() }`)
	counted := p.Func("m", "counted")
	warmUp(t, counted, "")
	results := pool.Batch[int](t.Context(), counted, acts(100, map[int]string{49: "throw"}))
	assert.Equal(t, 99, results[48].Value)
	assert.ErrorIs(t, results[49].Err, pool.ErrThrown)
	assert.Equal(t, pool.Result[int]{Value: 1}, results[50])
	assert.Equal(t, map[string]uint64{"error": 1}, p.Stats().Restarts)
}

func TestCancelledBatchAnswersEveryCall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	p := start(t, pool.Config{MaxSize: 1, HostFuncs: map[string]pool.HostFunc{
		"gate": func(context.Context) { cancel() },
	}}, toolbox)
	results := pool.Batch[int](ctx, p.Func("m", "act"), acts(5000, map[int]string{10: "gate"}))
	assert.ErrorIs(t, results[4999].Err, context.Canceled)
	eventually(t, func() bool { stats := p.Stats(); return stats.Calls == 5000 && stats.Queued+stats.Busy == 0 })
}
