package sql

import (
	"slices"

	"github.com/denopool/denopool/internal/sql/datum"
)

// grouping says which rows of a window count, and how they are grouped.
type grouping struct {
	where      expr
	keys       []expr
	aggregates []*aggregate
}

// classify evaluates for each row all that its group will need.
func (m *machine) classify(g *grouping, rows []*row) {
	if g.where != nil {
		m.reject(rows, g.where)
		rows = survivors(nil, rows)
	}
	var key []byte
	for _, e := range g.keys {
		m.each(rows, e, func(r *row, value any) {
			key = datum.AppendKey(append(key[:0], r.groupKey...), value)
			r.groupKey = string(key)
		})
	}
	for _, a := range g.aggregates {
		m.compute(rows, a.args)
	}
}

// groups holds the classified rows of a window.
type groups struct {
	*grouping
	// settles allows rows to be folded into summaries and let go.
	settles bool
	byKey   map[string]*group
	// failed rows drop the window for as long as they are in it.
	failed []*row
	bytes  int
	values []any
}

type group struct {
	// first is kept apart once the rows have been settled.
	first *row
	rows  []*row
	// gone counts the rows that have left.
	gone    int
	rolling []rolling // for each aggregate
}

// Rows are settled in runs of this many.
const settleRun = 64

// newGroups makes an empty window. With keepRows it holds every row.
func newGroups(g *grouping, keepRows bool) *groups {
	settles := !keepRows && !slices.ContainsFunc(g.aggregates, func(a *aggregate) bool { return a.reducer() == nil })
	return &groups{grouping: g, settles: settles, byKey: map[string]*group{}}
}

func (gs *groups) newGroup() *group { return &group{rolling: make([]rolling, len(gs.aggregates))} }

// overhead estimates the bytes of a group without its rows.
func (gs *groups) overhead() int { return 128 + 208*len(gs.aggregates) }

// Enter adds the newest row.
func (gs *groups) Enter(r *row) {
	if r.err != nil {
		if len(gs.failed) == 0 || !gs.settles {
			gs.failed = append(gs.failed, r)
			gs.bytes += r.bytes
		}
		return
	}
	if r.rejected {
		return
	}
	g := gs.byKey[r.groupKey]
	if g == nil {
		g = gs.newGroup()
		g.first, gs.byKey[r.groupKey] = r, g
		gs.bytes += gs.overhead()
	}
	if gs.settles && len(g.rows) == settleRun {
		gs.settle(g)
	}
	g.rows = append(g.rows, r)
	gs.bytes += r.bytes
}

func (gs *groups) settle(g *group) {
	for i, a := range gs.aggregates {
		g.rolling[i].settled = a.reducer().Extend(g.rolling[i].settled, gs.argument(a, g.rows))
	}
	for _, r := range g.rows {
		if r != g.first {
			gs.bytes -= r.bytes
		}
	}
	clear(g.rows)
	g.rows = g.rows[:0]
}

func (gs *groups) argument(a *aggregate, rows []*row) []any {
	gs.values = gather(gs.values[:0], rows, a.args[0].slot)
	return gs.values
}

// Leave removes the oldest row.
func (gs *groups) Leave(r *row) {
	switch g := gs.byKey[r.groupKey]; {
	case r.err != nil:
		gs.failed[0], gs.failed = nil, gs.failed[1:]
	case r.rejected:
		return
	case len(g.rows) == 1:
		delete(gs.byKey, r.groupKey)
		gs.bytes -= gs.overhead()
	default:
		g.rows[0], g.rows = nil, g.rows[1:]
		g.first = g.rows[0]
		g.gone++
	}
	gs.bytes -= r.bytes
}

// Clear removes every row.
func (gs *groups) Clear() {
	gs.byKey, gs.failed, gs.bytes = map[string]*group{}, nil, 0
}

// inOrder lists the groups by their first rows. Without keys an empty window
// has one empty group, unless it is WHERE that left it empty.
func (gs *groups) inOrder() []*group {
	if len(gs.byKey) == 0 && gs.keys == nil && gs.where == nil {
		return []*group{gs.newGroup()}
	}
	ordered := make([]*group, 0, len(gs.byKey))
	for _, g := range gs.byKey {
		ordered = append(ordered, g)
	}
	slices.SortFunc(ordered, func(a, b *group) int {
		if a.first.Before(b.first.Place) {
			return -1
		}
		return 1
	})
	return ordered
}

// summarize gives a row that stands for a group the outcomes of its aggregates.
// It returns how many values those hold.
func (gs *groups) summarize(g *group, summary *row) (held int) {
	outcomes := make([]outcome, len(gs.aggregates))
	for i, a := range gs.aggregates {
		o := &outcomes[i]
		summary.slots[a.slot] = o
		if reducer := a.reducer(); reducer != nil {
			values := func(rows []*row) []any { return gs.argument(a, rows) }
			o.Value, o.Err = reducer.Result(g.rolling[i].summary(reducer, g.rows, g.gone, values))
			continue
		}
		args := mapped(a.args, func(arg computed) any { return gather([]any{}, g.rows, arg.slot) })
		held += len(args) * len(g.rows)
		if a.function == nil {
			o.args, o.pending = args, true
		} else {
			o.Value, o.Err = a.function.Apply(args)
		}
	}
	return held
}

// members copies rows for one firing, with the aggregates of their summary.
func members(rows []*row, summary *row, aggregates []*aggregate) []*row {
	return mapped(rows, func(r *row) *row {
		member := r.within(summary.bounds)
		for _, a := range aggregates {
			member.slots[a.slot] = summary.slots[a.slot]
		}
		return member
	})
}
