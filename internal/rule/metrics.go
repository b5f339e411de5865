package rule

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/denopool/denopool/internal/rule/meter"
)

// ruleMetrics have the label rule.
var ruleMetrics = []metric[*run]{
	newMetric("spool_bytes", "Disk that the rule's spools take.", func(r *run) float64 { bytes, _ := r.measure(); return float64(bytes) }),
	newMetric("spool_full", "1 while the rule pushes back on its broker.", func(r *run) float64 { _, full := r.measure(); return number(full) }),
	newMetric("push_backs_total", "Times that the spool filled up.", func(r *run) float64 { return float64(r.pushBacks.Load()) }),
	newMetric("healthy", "1 while the rule's source, spool, worker and actions all work.", func(r *run) float64 { return number(r.problems() == "") }),
	newMetric("late_rows_total", "Rows dropped for being older than the watermark.", func(r *run) float64 { return float64(r.lateRows.Load()) }),
	newMetric("worker_restarts_total", "Times that the rule's scripts lost their globals.", func(r *run) float64 { return float64(r.workerRestarts.Load()) }),
	newMetric("sessions_lost_total", "Sessions that the broker lost or an update ended, with any messages that they held.", func(r *run) float64 { return float64(r.sessionsLost.Load()) }),
}

// stageMetrics also have the label stage: source, statement, or an action's name.
var stageMetrics = []metric[*meter.Stage]{
	newMetric("records_in_total", "Messages that entered the stage.", func(s *meter.Stage) float64 { return float64(s.In.Load()) }, "stage"),
	newMetric("records_out_total", "Messages or results that left the stage.", func(s *meter.Stage) float64 { return float64(s.Out.Load()) }, "stage"),
	newMetric("errors_total", "Messages, rows or windows lost to an error.", func(s *meter.Stage) float64 { return float64(s.Errors.Load()) }, "stage"),
	newMetric("qos0_total", "Messages that crossed at QoS 0.", func(s *meter.Stage) float64 { return float64(s.Unconfirmed.Load()) }, "stage"),
	newMetric("backlog", "Messages spooled for the stage.", func(s *meter.Stage) float64 { return float64(s.Waiting.Load()) }, "stage"),
}

var runningMetric = newMetric("running", "1 if the rule runs on this node.", number)

type metric[T any] struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(T) float64
}

func newMetric[T any](name, help string, value func(T) float64, labels ...string) metric[T] {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return metric[T]{prometheus.NewDesc("denopool_rule_"+name, help, append([]string{"rule"}, labels...), nil), kind, value}
}

func (m metric[T]) of(subject T, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(m.desc, m.kind, m.value(subject), labels...)
}

func number(truth bool) float64 {
	if truth {
		return 1
	}
	return 0
}

// Describe implements prometheus.Collector.
func (r *Runner) Describe(descs chan<- *prometheus.Desc) {
	descs <- runningMetric.desc
	for _, m := range ruleMetrics {
		descs <- m.desc
	}
	for _, m := range stageMetrics {
		descs <- m.desc
	}
}

// Collect implements prometheus.Collector.
func (r *Runner) Collect(metrics chan<- prometheus.Metric) {
	for _, id := range r.ids() {
		l := r.lifecycle(id)
		metrics <- runningMetric.of(l.running, id)
		if l.run == nil {
			continue
		}
		for _, m := range ruleMetrics {
			metrics <- m.of(l.run, id)
		}
		for _, m := range stageMetrics {
			metrics <- m.of(l.run.source.Stage, id, "source")
			metrics <- m.of(l.run.statement, id, "statement")
			for i, a := range l.run.actions {
				metrics <- m.of(a.Stage, id, l.run.plan.actions[i].name)
			}
		}
	}
}
