package admin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/denopool/denopool/pool"
)

const (
	rateSeconds = 5
	// troubleSeconds is how long a refusal counts against health, and how long a queue may stand still.
	troubleSeconds = 10
	// maxReportedFunctions keeps a report within one NATS message.
	maxReportedFunctions = 1000
)

// Report is the state of a pool, as GET /stats and `denopool workers --json` give it.
type Report struct {
	Healthy bool `json:"healthy"`
	// Problems say why the pool is not healthy. A script's own errors are no problem of the pool.
	Problems []string `json:"problems"`
	Summary  Summary  `json:"summary"`
	Workers  []Worker `json:"workers"`
	// Functions that failed in the last minute come first, then the most called. There are at most 1,000.
	Functions []Function `json:"functions"`
	// History has a sample for each second of the last minute, oldest first.
	History []Sample `json:"history"`
}

// Summary is the pool as a whole.
type Summary struct {
	DenoVersion string `json:"denoVersion"`
	Workers     int    `json:"workers"`
	Busy        int    `json:"busy"`
	Idle        int    `json:"idle"`
	Reserved    int    `json:"reserved"`
	Starting    int    `json:"starting"`
	MaxWorkers  int    `json:"maxWorkers"`
	Queued      int    `json:"queued"`
	Calls       uint64 `json:"calls"`
	Errors      uint64 `json:"errors"`
	// CallsPerSecond covers the last five seconds.
	CallsPerSecond float64 `json:"callsPerSecond"`
	// The quantiles of run time and of time in the queue cover the last minute; they are 0 if it had no call.
	P50Seconds      float64           `json:"p50Seconds"`
	P99Seconds      float64           `json:"p99Seconds"`
	QueueP99Seconds float64           `json:"queueP99Seconds"`
	Restarts        map[string]uint64 `json:"restarts"`
}

// Worker is one Deno process.
type Worker struct {
	ID             int      `json:"id"`
	PID            int      `json:"pid"`
	State          string   `json:"state"`
	Tenant         string   `json:"tenant"`
	Module         string   `json:"module"`
	Func           string   `json:"func"`
	RunningSeconds float64  `json:"runningSeconds"`
	Executions     int      `json:"executions"`
	MemoryBytes    int64    `json:"memoryBytes"`
	CPUSeconds     float64  `json:"cpuSeconds"`
	AgeSeconds     float64  `json:"ageSeconds"`
	NetFlags       []string `json:"netFlags,omitempty"`
}

// Function covers all calls of one function. Calls that reached no script are
// listed as "(not run)", and functions beyond the 4,096 most recent as "(other)".
type Function struct {
	Module     string   `json:"module"`
	Func       string   `json:"func"`
	Tenant     string   `json:"tenant"`
	Calls      uint64   `json:"calls"`
	Errors     uint64   `json:"errors"`
	P50Seconds float64  `json:"p50Seconds"`
	P99Seconds float64  `json:"p99Seconds"`
	LastError  *Failure `json:"lastError,omitempty"`
}

// Failure is a failed call. Its message is cut to 300 bytes.
type Failure struct {
	Kind    pool.Kind `json:"kind"`
	Message string    `json:"message"`
	File    string    `json:"file,omitempty"`
	Line    int       `json:"line,omitempty"`
	Time    time.Time `json:"time"`
}

// Sample is one second: the calls that ended in it, and the pool at its end.
type Sample struct {
	Calls      uint64  `json:"calls"`
	Errors     uint64  `json:"errors"`
	P99Seconds float64 `json:"p99Seconds"`
	Busy       int     `json:"busy"`
	Queued     int     `json:"queued"`
}

// Report describes the pool now.
func (h *Handler) Report() Report {
	stats := h.pool.Stats()
	report := h.recorder.report(time.Now(), stats.Queued)
	if err := h.readiness(stats); err != nil {
		report.Problems = append(report.Problems, err.Error())
	} else if stats.StartError != "" {
		report.Problems = append(report.Problems, "new workers do not start: "+stats.StartError)
	}
	report.Healthy = len(report.Problems) == 0
	report.Workers = h.workers()

	states, summary := countStates(report.Workers), &report.Summary
	summary.Busy, summary.Idle, summary.Reserved = states["busy"], states["idle"], states["reserved"]
	summary.Workers, summary.Starting, summary.MaxWorkers = len(report.Workers), stats.Starting, stats.MaxSize
	summary.Calls, summary.Errors, summary.Queued = stats.Calls, stats.Errors, stats.Queued
	summary.Restarts, summary.DenoVersion = stats.Restarts, stats.DenoVersion
	return report
}

func (h *Handler) workers() []Worker {
	workers := []Worker{}
	for _, w := range h.pool.Workers() {
		workers = append(workers, Worker{
			ID: w.ID, PID: w.PID, State: w.State, Tenant: w.Tenant,
			Module: w.Module, Func: clip(w.Func, maxNameBytes), RunningSeconds: w.Running.Seconds(),
			Executions: w.Executions, MemoryBytes: w.MemoryBytes, CPUSeconds: w.CPU.Seconds(),
			AgeSeconds: w.Age.Seconds(), NetFlags: w.NetFlags,
		})
	}
	return workers
}

func countStates(workers []Worker) map[string]int {
	states := map[string]int{"idle": 0, "busy": 0, "reserved": 0}
	for _, worker := range workers {
		states[worker.State]++
	}
	return states
}

// report fills in what is known from finished calls.
func (r *recorder) report(now time.Time, queued int) Report {
	report := r.snapshot(now, queued)
	failingSince := now.Add(-historySeconds * time.Second)
	recentErrors := func(f Function) uint64 {
		if f.LastError == nil || f.LastError.Time.Before(failingSince) {
			return 0
		}
		return f.Errors
	}
	slices.SortFunc(report.Functions, func(a, b Function) int {
		return cmp.Or(cmp.Compare(recentErrors(b), recentErrors(a)), cmp.Compare(b.Calls, a.Calls),
			cmp.Compare(a.Module, b.Module), cmp.Compare(a.Func, b.Func))
	})
	report.Functions = report.Functions[:min(len(report.Functions), maxReportedFunctions)]
	return report
}

// snapshot is the part of a report that holds up calls while it is made.
func (r *recorder) snapshot(now time.Time, queued int) Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	minute, _ := r.recent(historySeconds)
	lately, since := r.recent(rateSeconds)
	report := Report{
		Problems: r.problems(queued),
		Summary: Summary{
			CallsPerSecond:  float64(lately.ran.Count) / max(now.Sub(since).Seconds(), 1),
			P50Seconds:      minute.ran.Quantile(0.5).Seconds(),
			P99Seconds:      minute.ran.Quantile(0.99).Seconds(),
			QueueP99Seconds: minute.queued.Quantile(0.99).Seconds(),
		},
		Functions: make([]Function, 0, len(r.functions)),
		History:   make([]Sample, 0, len(r.history)),
	}
	for key, f := range r.functions {
		report.Functions = append(report.Functions, Function{
			Module: key.module, Func: key.function, Tenant: f.tenant, Calls: f.ran.Count, Errors: f.errors,
			P50Seconds: f.ran.Quantile(0.5).Seconds(), P99Seconds: f.ran.Quantile(0.99).Seconds(), LastError: f.lastError,
		})
	}
	for _, s := range r.history {
		report.History = append(report.History, s.sample)
	}
	return report
}

func (r *recorder) problems(queued int) []string {
	problems := []string{}
	lately, _ := r.recent(troubleSeconds)
	if lately.overloaded > 0 {
		problems = append(problems, fmt.Sprintf("the queue was full, and refused %d calls in the last %d s", lately.overloaded, troubleSeconds))
	}
	waitedThroughout := queued > 0 && len(r.history) >= troubleSeconds &&
		!slices.ContainsFunc(r.history[len(r.history)-troubleSeconds:], func(s *second) bool { return s.sample.Queued == 0 })
	if waitedThroughout && lately.ran.Count == lately.errors {
		problems = append(problems, fmt.Sprintf("calls are waiting (%d), and none has succeeded for %d s", queued, troubleSeconds))
	}
	return problems
}
