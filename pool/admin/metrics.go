package admin

import (
	"maps"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/denopool/denopool/internal/latency"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("denopool_"+name, help, labels, nil)
}

var (
	callsMetric       = describe("calls_total", "Finished calls. The outcome is ok or an error kind.", "module", "function", "outcome")
	functionRunMetric = describe("function_run_seconds_total", "Time spent running each function.", "module", "function")
	runMetric         = describe("call_run_seconds", "Time that a call ran.")
	queueTimeMetric   = describe("call_queue_seconds", "Time that a call waited for a worker.")
	queueMetric       = describe("queue_length", "Calls waiting for a worker.")
	workersMetric     = describe("workers", "Worker processes.", "state")
	maxWorkersMetric  = describe("workers_max", "The most workers that calls may use.")
	restartsMetric    = describe("worker_restarts_total", "Workers that were replaced.", "cause")
	memoryMetric      = describe("worker_memory_bytes", "Memory of all workers together.")
	largestMetric     = describe("worker_memory_max_bytes", "Memory of the largest worker.")
	modulesMetric     = describe("modules", "Registered modules.")
)

// Histogram buckets span what a call can take, from the pipe's round trip to past the default timeout.
const (
	firstBucket = 16 * time.Microsecond
	lastBucket  = 70 * time.Second
)

// collector reads the metrics when they are scraped, so that a call pays for no label lookup.
type collector struct{ *Handler }

// Describe sends nothing, which the registry accepts as "see what is collected".
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	counter := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, labels...)
	}

	total, functions := c.recorder.totals()
	out <- histogram(runMetric, &total.ran)
	out <- histogram(queueTimeMetric, &total.queued)
	for key, s := range functions {
		counter(functionRunMetric, s.ran.Seconds(), key.module, key.function)
		counter(callsMetric, float64(s.succeeded), key.module, key.function, "ok")
		for kind, n := range s.failed {
			counter(callsMetric, float64(n), key.module, key.function, string(kind))
		}
	}

	stats, workers := c.pool.Stats(), c.workers()
	gauge(queueMetric, int64(stats.Queued))
	gauge(maxWorkersMetric, int64(stats.MaxSize))
	gauge(modulesMetric, int64(stats.Modules))
	for cause, n := range stats.Restarts {
		counter(restartsMetric, float64(n), cause)
	}
	states := countStates(workers)
	states["starting"] = stats.Starting
	for state, n := range states {
		gauge(workersMetric, int64(n), state)
	}
	var memory, largest int64
	for _, worker := range workers {
		memory, largest = memory+worker.MemoryBytes, max(largest, worker.MemoryBytes)
	}
	gauge(memoryMetric, memory)
	gauge(largestMetric, largest)
}

func histogram(desc *prometheus.Desc, h *latency.Histogram) prometheus.Metric {
	buckets, below := map[float64]uint64{}, uint64(0)
	for end, n := range h.Doublings() {
		below += n
		if firstBucket <= end && end <= lastBucket {
			buckets[float64(end.Microseconds())/1e6] = below
		}
	}
	return prometheus.MustNewConstHistogram(desc, h.Count, h.Sum.Seconds(), buckets)
}

// totals copies the counters, so that a slow scrape holds up no call.
func (r *recorder) totals() (*period, map[name]series) {
	r.mu.Lock()
	defer r.mu.Unlock()
	total := new(r.earlier)
	total.merge(&r.current)
	functions := make(map[name]series, len(r.series))
	for key, s := range r.series {
		functions[key] = series{succeeded: s.succeeded, failed: maps.Clone(s.failed), ran: s.ran}
	}
	return total, functions
}
