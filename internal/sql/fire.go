package sql

import (
	"fmt"

	"github.com/denopool/denopool/internal/sql/window"
)

// contents follows the engine's window, and makes a result of each firing.
type contents struct {
	*groups
	engine *Engine
}

// Skip reports a run of empty windows that was too long to send.
func (c contents) Skip(count int64) {
	c.engine.notify(fmt.Errorf("skipped %d empty windows in a row: at most %d are sent", count, window.MaxEmptyRun))
}

// Fire queues the window's result.
func (c contents) Fire(start, end int64) {
	e, gs := c.engine, c.groups
	if e.fatal != nil {
		return
	}
	b := &bounds{start, end}
	if e.implicit {
		b = nil
	}
	if e.firing != nil && len(gs.failed) == 0 {
		gs = e.regroup(gs, b)
	}
	if len(gs.failed) > 0 {
		e.queue(result{err: gs.failed[0].err, seq: gs.failed[0].Seq}, 1)
		return
	}
	var fired result
	weight := 0
	for _, g := range gs.inOrder() {
		summary, held := e.summaryRow(gs, g, b)
		fired.rows = append(fired.rows, summary)
		if e.perRow {
			fired.members = members(g.rows, summary, gs.aggregates)
		}
		if e.implicit && g.first != nil {
			fired.seq = g.first.Seq
		}
		weight += 1 + held + len(fired.members)
	}
	e.queue(fired, weight)
}

// summaryRow makes the row that stands for a group: its first, with the aggregates.
func (e *Engine) summaryRow(gs *groups, g *group, b *bounds) (summary *row, held int) {
	if g.first != nil {
		summary = g.first.within(b)
	} else {
		summary = &row{slots: make([]any, e.slots), bounds: b}
	}
	if b != nil {
		summary.Time = b.end
	}
	return summary, gs.summarize(g, summary)
}

// regroup applies a WHERE and a grouping that needed the complete window.
func (e *Engine) regroup(whole *groups, b *bounds) *groups {
	all := whole.inOrder()[0]
	summary, _ := e.summaryRow(whole, all, b)
	rows := members(all.rows, summary, whole.aggregates)
	e.classify(e.firing, rows)
	gs := newGroups(e.firing, true)
	for _, r := range rows {
		gs.Enter(r)
	}
	return gs
}
