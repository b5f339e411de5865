package rule

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
)

const pushBackMessage = "the spool is full: pushing back on the broker, which drops what it cannot hold"

// Status marshals to eKuiper's reply for GET /rules/{id}/status.
type Status struct {
	// State is "running", "stopped" or "stopped by error".
	State string
	// Message says what is wrong, if anything is.
	Message string

	fields map[string]any
}

// MarshalJSON implements json.Marshaler.
func (s Status) MarshalJSON() ([]byte, error) {
	fields := map[string]any{"status": s.State, "message": s.Message}
	maps.Copy(fields, s.fields)
	return json.Marshal(fields)
}

// Status reports on a rule. One that never ran here is stopped.
func (r *Runner) Status(id string) Status {
	l := r.lifecycle(id)
	status := Status{State: "stopped", fields: map[string]any{
		"lastStartTimestamp": timestamp(l.started), "lastStopTimestamp": timestamp(l.stopped), "nextStartTimestamp": 0,
	}}
	switch {
	case l.running:
		status.State, status.Message = "running", l.run.problems()
	case l.failure != nil:
		status.State, status.Message = "stopped by error", l.failure.Error()
	}
	if l.run != nil {
		l.run.report(status.fields)
	}
	return status
}

// Session gives the client id with which a rule is subscribed here. It is empty for a shared rule.
func (r *Runner) Session(id string) string {
	if l := r.lifecycle(id); l.running && !l.run.plan.Shared && l.run.source.link.IsUp() {
		return l.run.plan.broker.ClientID
	}
	return ""
}

func (r *Runner) lifecycle(id string) lifecycle {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[id]; e != nil {
		return e.lifecycle
	}
	return lifecycle{}
}

func timestamp(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func (r *run) problems() string {
	problems := []string{r.disk.Problem(), r.source.link.Problem(), r.worker.Problem()}
	for _, a := range r.actions {
		problems = append(problems, a.link.Problem())
	}
	if _, full := r.measure(); full {
		problems = append(problems, pushBackMessage)
	}
	return strings.Join(slices.DeleteFunc(problems, func(problem string) bool { return problem == "" }), "; ")
}

// measure brings the stages' backlogs up to date, and reports on the spools.
func (r *run) measure() (bytes int64, full bool) {
	s := r.open.Load()
	if s == nil {
		return 0, false
	}
	processed := r.processed.Load()
	r.statement.Waiting.Store(int64(s.input.Last() - min(processed, s.input.Last())))
	for i, box := range s.outboxes {
		r.actions[i].Waiting.Store(box.waiting())
	}
	return s.size(), s.input.Full() || r.pushingBack.Load()
}

func (r *run) report(fields map[string]any) {
	source := "source_" + r.plan.Stream + "_0_"
	fields[source+"spool_bytes"], fields[source+"spool_full"] = r.measure()
	fields[source+"push_backs_total"] = r.pushBacks.Load()
	fields[source+"sessions_lost_total"] = r.sessionsLost.Load()
	fields[source+"qos0_total"] = r.source.Unconfirmed.Load()
	r.source.Report(fields, source)
	r.source.link.Report(fields, source)

	// The name under which eKuiper reports a plain SELECT.
	const statement = "op_3_project_0_"
	fields[statement+"late_rows_total"] = r.lateRows.Load()
	fields[statement+"worker_restarts_total"] = r.workerRestarts.Load()
	r.statement.Report(fields, statement)

	for i, a := range r.actions {
		sink := "sink_" + r.plan.actions[i].name + "_0_"
		fields[sink+"qos0_total"] = a.Unconfirmed.Load()
		a.Report(fields, sink)
		a.link.Report(fields, sink)
	}
}
