package admin_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/denopool/denopool/pool"
	"github.com/denopool/denopool/pool/admin"
)

const (
	patience, poll = time.Minute, 5 * time.Millisecond

	source = `export const add = (a, b) => a + b;
export function fail() { throw new RangeError("too far"); }
export function spin() { for (;;); }`
)

func newPool(t testing.TB, size int) *pool.Pool {
	t.Helper()
	p, err := pool.New(t.Context(), pool.Config{MaxSize: size, Modules: []pool.Module{{Name: "calc", Filename: "calc.js", Source: source}}})
	require.NoError(t, err)
	t.Cleanup(func() { p.Close() })
	return p
}

func start(t *testing.T, options admin.Options) (*pool.Pool, *admin.Handler) {
	t.Helper()
	p := newPool(t, 2)
	h := admin.New(p, options)
	t.Cleanup(h.Close)
	return p, h
}

func request(t *testing.T, h http.Handler, method, path string, header http.Header) *httptest.ResponseRecorder {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), method, path, nil)
	r.Header = header
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func get[T any](t *testing.T, h http.Handler, path string) (body T) {
	t.Helper()
	w := request(t, h, http.MethodGet, path, nil)
	require.Equal(t, http.StatusOK, w.Code)
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &body))
	return body
}

// awaitCounted waits for the statistics, which may learn of a call after its caller does.
func awaitCounted(t *testing.T, h *admin.Handler, calls uint64) {
	t.Helper()
	require.Eventually(t, func() bool {
		var counted uint64
		for _, f := range h.Report().Functions {
			counted += f.Calls
		}
		return counted == calls
	}, patience, poll)
}

func TestProbesFollowThePoolAndTheProgram(t *testing.T) {
	var notReady error
	p, h := start(t, admin.Options{Ready: func() error { return notReady }})
	probes := func() [2]int {
		return [2]int{request(t, h, http.MethodGet, "/healthz", nil).Code, request(t, h, http.MethodGet, "/readyz", nil).Code}
	}
	assert.Equal(t, [2]int{200, 200}, probes())
	assert.True(t, h.Report().Healthy)

	notReady = errors.New("catching up")
	assert.Equal(t, [2]int{200, 503}, probes())
	assert.Equal(t, []string{"catching up"}, h.Report().Problems)

	notReady = nil
	p.Close()
	assert.Equal(t, [2]int{503, 503}, probes())
	assert.False(t, h.Report().Healthy)
}

func TestWorkersShowWhatIsRunning(t *testing.T) {
	p, h := start(t, admin.Options{})
	pool.Start[any](t.Context(), p.Func("calc", "spin"))
	require.Eventually(t, func() bool {
		return slices.ContainsFunc(h.Report().Workers, func(w admin.Worker) bool {
			return w.State == "busy" && w.Module == "calc" && w.Func == "spin" && w.RunningSeconds > 0
		})
	}, patience, poll)

	worker := get[[]map[string]any](t, h, "/workers")[0]
	for _, key := range []string{"id", "pid", "state", "executions", "memoryBytes", "ageSeconds"} {
		assert.Contains(t, worker, key)
	}
}

func TestStatisticsNameTheFailingFunction(t *testing.T) {
	p, h := start(t, admin.Options{})
	pool.Batch[int](t.Context(), p.Func("calc", "add"), [][]any{{1, 2}, {3, 4}, {5, 6}})
	_, err := pool.Call[int](t.Context(), p.Func("calc", "fail"))
	require.ErrorIs(t, err, pool.ErrThrown)
	awaitCounted(t, h, 4)

	report := get[admin.Report](t, h, "/stats")
	assert.True(t, report.Healthy, "a script's error is not the pool's")
	assert.EqualValues(t, 4, report.Summary.Calls)
	assert.Positive(t, report.Summary.CallsPerSecond)
	require.Len(t, report.Functions, 2)
	failure := report.Functions[0].LastError
	require.NotNil(t, failure)
	assert.Equal(t, admin.Failure{Kind: pool.KindThrown, Message: "RangeError: too far", File: "calc.js", Line: 2, Time: failure.Time}, *failure)
	assert.EqualValues(t, 3, report.Functions[1].Calls)
}

func TestMetrics(t *testing.T) {
	own := prometheus.NewGauge(prometheus.GaugeOpts{Name: "program_widgets", Help: "Widgets."})
	p, h := start(t, admin.Options{Collectors: []prometheus.Collector{own}})
	_, err := pool.Call[int](t.Context(), p.Func("calc", "add"), 1, 2)
	require.NoError(t, err)
	_, err = pool.Call[int](t.Context(), p.Func("calc", "spin", pool.WithTimeout(20*time.Millisecond)))
	require.ErrorIs(t, err, pool.ErrTimeout)
	for i := range 50 {
		_, err = pool.Call[int](t.Context(), p.Func("calc", "guess"+strconv.Itoa(i)))
		require.ErrorIs(t, err, pool.ErrNoFunction)
	}
	awaitCounted(t, h, 52)

	text := request(t, h, http.MethodGet, "/metrics", nil).Body.String()
	for _, want := range []string{
		`denopool_calls_total{function="add",module="calc",outcome="ok"} 1`,
		`denopool_calls_total{function="spin",module="calc",outcome="timeout"} 1`,
		`denopool_calls_total{function="(not run)",module="",outcome="no_function"} 50`,
		`denopool_call_run_seconds_count 52`,
		`denopool_call_queue_seconds_bucket{le="0.001024"}`,
		`denopool_worker_restarts_total{cause="timeout"} 1`,
		`denopool_workers{state="busy"}`,
		`denopool_worker_memory_bytes `,
		`program_widgets 0`,
	} {
		assert.Contains(t, text, want)
	}
	assert.NotContains(t, text, "guess", "callers must not be able to make up labels")
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestRecyclingFailsNoCall(t *testing.T) {
	p, h := start(t, admin.Options{})
	var done atomic.Bool
	var callers errgroup.Group
	for range 4 {
		callers.Go(func() (err error) {
			for err == nil && !done.Load() {
				_, err = pool.Call[int](t.Context(), p.Func("calc", "add"), 1, 2)
			}
			return err
		})
	}
	for _, all := range []bool{false, true} {
		old := p.Workers()[0].ID
		path := fmt.Sprintf("/workers/%d/recycle", old)
		if all {
			path = "/workers/recycle"
		}
		require.Equal(t, http.StatusOK, request(t, h, http.MethodPost, path, nil).Code)
		require.Eventually(t, func() bool {
			workers := p.Workers()
			return len(workers) > 0 && !slices.ContainsFunc(workers, func(w pool.WorkerInfo) bool { return w.ID == old })
		}, patience, poll)
	}
	done.Store(true)
	assert.NoError(t, callers.Wait())
}

func TestRefusedRecyclingLeavesWorkersAlone(t *testing.T) {
	p, h := start(t, admin.Options{})
	before := p.Workers()[0].PID
	post := func(path string, header http.Header) int { return request(t, h, http.MethodPost, path, header).Code }

	assert.Equal(t, http.StatusNotFound, post("/workers/9999/recycle", nil))
	assert.Equal(t, http.StatusNotFound, post("/workers/all/recycle", nil))
	assert.Equal(t, http.StatusForbidden, post("/workers/recycle", http.Header{"Origin": {"null"}}))
	assert.Equal(t, http.StatusForbidden, post("/workers/recycle", http.Header{"Origin": {"http://example.com"}}), "a rebound name is same-origin")
	assert.Equal(t, http.StatusForbidden, post("/workers/recycle", http.Header{"Sec-Fetch-Site": {"cross-site"}}))
	assert.Equal(t, http.StatusMethodNotAllowed, request(t, h, http.MethodGet, "/workers/recycle", nil).Code)
	assert.Equal(t, before, p.Workers()[0].PID)
}

// BenchmarkAdd alternates short runs with and without statistics, so that both meet the same noise.
func BenchmarkAdd(b *testing.B) {
	const callers, callsEach = 64, 200
	p := newPool(b, runtime.NumCPU())
	add := p.Func("calc", "add")
	round := func() float64 {
		began := time.Now()
		var group errgroup.Group
		for range callers {
			group.Go(func() (err error) {
				for i := 0; i < callsEach && err == nil; i++ {
					_, err = pool.Call[int](b.Context(), add, i, 2)
				}
				return err
			})
		}
		require.NoError(b, group.Wait())
		return callers * callsEach / time.Since(began).Seconds()
	}
	var bare, observed []float64
	for b.Loop() {
		bare = append(bare, round())
		h := admin.New(p, admin.Options{})
		observed = append(observed, round())
		h.Close()
	}
	median := func(rates []float64) float64 { return slices.Sorted(slices.Values(rates))[len(rates)/2] }
	b.ReportMetric(median(bare), "bare-calls/s")
	b.ReportMetric(100*(1-median(observed)/median(bare)), "%-cost")
}
