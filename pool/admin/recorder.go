package admin

import (
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/denopool/denopool/internal/latency"
	"github.com/denopool/denopool/pool"
)

const (
	// maxFunctions bounds the memory of per-function statistics, at about 2 KiB each.
	maxFunctions = 4096
	// maxSeries is how many functions get Prometheus labels of their own.
	maxSeries       = 500
	maxNameBytes    = 128
	maxMessageBytes = 300
	historySeconds  = 60
)

type name struct{ module, function string }

var (
	// notRun takes calls that never reached a script. Their names are whatever
	// callers typed, and must not use up the room for real ones.
	notRun = name{function: "(not run)"}
	// overflow takes the functions for which there is no room.
	overflow = name{function: "(other)"}
)

// series is one function's Prometheus counters. It is never dropped, since counters must not go back.
type series struct {
	succeeded uint64
	failed    map[pool.Kind]uint64
	ran       time.Duration
}

// function is one function's line in a report.
type function struct {
	series     *series
	tenant     string
	errors     uint64
	lastError  *Failure
	lastSecond int
	ran        latency.Histogram
}

// period counts the calls that ended in some span of time.
type period struct {
	errors, overloaded uint64
	ran, queued        latency.Histogram
}

func (p *period) merge(other *period) {
	p.errors += other.errors
	p.overloaded += other.overloaded
	p.ran.Merge(&other.ran)
	p.queued.Merge(&other.queued)
}

// second is a finished period of the history.
type second struct {
	period
	began  time.Time
	sample Sample
}

// recorder gathers statistics from finished calls.
type recorder struct {
	mu        sync.Mutex
	functions map[name]*function
	series    map[name]*series
	seconds   int       // how many have ended
	began     time.Time // of the current second
	current   period
	earlier   period    // everything before the current second
	history   []*second // oldest first
}

func newRecorder(now time.Time) *recorder {
	return &recorder{functions: map[name]*function{}, series: map[name]*series{}, began: now}
}

// record is on the path of every call: it reads no clock and allocates nothing
// unless the call failed or the function is new.
func (r *recorder) record(call pool.CallInfo) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.functions[name{call.Module, call.Func}]
	if f == nil {
		f = r.admit(call)
	}
	f.lastSecond = r.seconds
	f.ran.Add(call.Ran)
	f.series.ran += call.Ran
	r.current.ran.Add(call.Ran)
	r.current.queued.Add(call.Queued)
	if call.Err == nil {
		f.series.succeeded++
		return
	}
	f.errors++
	f.lastError = newFailure(call.Err)
	f.series.failed[call.Err.Kind]++
	r.current.errors++
	if call.Err.Kind == pool.KindOverloaded {
		r.current.overloaded++
	}
}

func (r *recorder) admit(call pool.CallInfo) *function {
	key, tenant := name{clip(call.Module, maxNameBytes), clip(call.Func, maxNameBytes)}, clip(call.Tenant, maxNameBytes)
	switch {
	case !reachedScript(call):
		key, tenant = notRun, ""
	case len(r.functions) >= maxFunctions && r.functions[key] == nil:
		key, tenant = overflow, ""
	}
	if r.functions[key] == nil {
		r.functions[key] = &function{series: r.seriesFor(key), tenant: tenant}
	}
	return r.functions[key]
}

func (r *recorder) seriesFor(key name) *series {
	if r.series[key] == nil && len(r.series) >= maxSeries && key != notRun {
		key = overflow
	}
	if r.series[key] == nil {
		r.series[key] = &series{failed: map[pool.Kind]uint64{}}
	}
	return r.series[key]
}

func reachedScript(call pool.CallInfo) bool {
	if call.Err == nil {
		return true
	}
	switch call.Err.Kind {
	case pool.KindNoModule, pool.KindNoFunction, pool.KindOverloaded, pool.KindClosed, pool.KindRuntime:
		return false
	case pool.KindCanceled, pool.KindValue:
		return call.Ran > 0
	default:
		return true
	}
}

// endSecond moves the current second into the history.
func (r *recorder) endSecond(now time.Time, stats pool.Stats) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history[max(len(r.history)-historySeconds+1, 0):], &second{
		period: r.current,
		began:  r.began,
		sample: Sample{
			Calls: r.current.ran.Count, Errors: r.current.errors, P99Seconds: r.current.ran.Quantile(0.99).Seconds(),
			Busy: stats.Busy, Queued: stats.Queued,
		},
	})
	r.earlier.merge(&r.current)
	r.current, r.began = period{}, now
	r.seconds++

	// Functions come and go on a long-lived pool: when full, forget the quiet ones.
	if len(r.functions) >= maxFunctions {
		maps.DeleteFunc(r.functions, func(_ name, f *function) bool { return r.seconds-f.lastSecond > historySeconds })
	}
}

// recent sums the current second and up to n before it, and says when they began.
func (r *recorder) recent(n int) (sum *period, began time.Time) {
	sum, began = new(r.current), r.began
	for i, s := range r.history[max(len(r.history)-n, 0):] {
		if i == 0 {
			began = s.began
		}
		sum.merge(&s.period)
	}
	return sum, began
}

func newFailure(err *pool.RuntimeError) *Failure {
	message := clip(err.Message, maxMessageBytes)
	if err.Name != "" {
		message = clip(err.Name, maxNameBytes) + ": " + message
	}
	return &Failure{Kind: err.Kind, Message: message, File: clip(err.File, maxNameBytes), Line: err.Line, Time: time.Now()}
}

// clip bounds text that we keep, and makes it valid UTF-8, as Prometheus demands.
// It copies, so that a short name does not keep a large request alive.
func clip(text string, limit int) string {
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.Clone(strings.ToValidUTF8(text, "\uFFFD"))
}
