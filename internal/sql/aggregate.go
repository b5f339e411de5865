package sql

import (
	"slices"

	"github.com/denopool/denopool/internal/sql/builtin"
)

// aggregate is a call of a function of a group's rows.
type aggregate struct {
	origin
	// function is nil for a script, which has a site.
	function *builtin.Aggregate
	site     int
	// args are computed for each row of the group.
	args  []computed
	needs needs
	// slot holds an *outcome in the rows that stand for the group.
	slot int
}

// outcome is the value of an aggregate for one group. A script is called only
// when its value is first read, so that HAVING and CASE can spare the call.
type outcome struct {
	CallResult
	args    []any
	pending bool
}

func (a *aggregate) reducer() *builtin.Reducer {
	if a.function == nil {
		return nil
	}
	return a.function.Reducer
}

// aggregating reads an aggregate's value.
func (m *machine) aggregating(a *aggregate) expr {
	var out vector
	return func(rows []*row) []any {
		var calls []*outcome
		for _, r := range rows {
			if o, _ := r.slots[a.slot].(*outcome); r.err == nil && o != nil && o.pending {
				calls, o.pending = append(calls, o), false
			}
		}
		for i, result := range m.callScript(a.site, mapped(calls, func(o *outcome) []any { return o.args })) {
			calls[i].CallResult, calls[i].args = result, nil
		}
		values := out.reset(len(rows))
		for i, r := range rows {
			switch o, _ := r.slots[a.slot].(*outcome); {
			case r.err != nil || o == nil:
			case o.Err != nil:
				r.err = a.wrap(o.Err)
			default:
				values[i] = o.Value
			}
		}
		return values
	}
}

// gather appends what each row holds in a slot.
func gather(dst []any, rows []*row, slot int) []any {
	dst = slices.Grow(dst, len(rows))
	for _, r := range rows {
		dst = append(dst, r.load(slot))
	}
	return dst
}

// rolling keeps the summary of a run of rows that grows at one end and shrinks at
// the other, at a constant cost a row. It never subtracts, so it does not drift.
// Rows are numbered from the first that the group ever had.
type rolling struct {
	// settled stands for earlier rows, which the group no longer keeps.
	settled builtin.Summary
	// front[k] stands for the k+1 rows before middle.
	front []builtin.Summary
	// back stands for the rows from middle up to end.
	back        builtin.Summary
	middle, end int
}

// Adding up afresh, in order, gives the very digits that eKuiper does. It is
// done while it costs at most this many steps for each new row.
const maxStepsPerRow = 32

// summary stands for the rows, of which the first has the number start.
func (r *rolling) summary(reducer *builtin.Reducer, rows []*row, start int, values func([]*row) []any) builtin.Summary {
	end := start + len(rows)
	if len(rows) <= maxStepsPerRow*max(end-r.end, 1) {
		r.back, r.middle, r.end = reducer.Extend(r.settled, values(rows)), start, end
		return r.back
	}
	r.back, r.end = reducer.Extend(r.back, values(rows[r.end-start:])), end
	if start > r.middle {
		var suffix builtin.Summary
		r.front, r.back, r.middle = r.front[:0], suffix, end
		for i := len(rows); i > 0; i-- {
			suffix = reducer.Merge(reducer.Extend(builtin.Summary{}, values(rows[i-1:i])), suffix)
			r.front = append(r.front, suffix)
		}
	}
	if start == r.middle {
		return r.back
	}
	return reducer.Merge(r.front[r.middle-1-start], r.back)
}
