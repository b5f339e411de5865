package sql

import (
	"cmp"
	"maps"
	"slices"

	"github.com/denopool/denopool/internal/sql/datum"
)

// result is an input row or a window on its way to being an Output. Results are
// gathered and finished together, so that script calls cross in batches.
type result struct {
	rows []*row
	// members take the place of the one row that stands for them, after HAVING.
	members []*row
	err     error
	seq     uint64
}

// maxQueuedWeight bounds the rows and values that wait in unfinished results.
const maxQueuedWeight = 1 << 15

func (e *Engine) queue(r result, weight int) {
	e.results = append(e.results, r)
	if e.weight += weight; e.weight >= maxQueuedWeight || len(e.results) >= e.batch {
		e.finish()
	}
}

func (e *Engine) notify(err error) { e.queue(result{err: err}, 1) }

// finish evaluates the rest of the statement for the queued results, and emits them.
func (e *Engine) finish() {
	if e.having != nil {
		e.reject(e.liveRows(), e.having)
	}
	e.forResults(func(r *result) {
		if e.having != nil {
			r.rows = survivors(r.rows[:0], r.rows)
		}
		if e.window != nil && e.perRow && len(r.rows) > 0 {
			r.rows = r.members
		}
	})
	if e.sortKeys != nil {
		e.compute(e.liveRows(), e.sortKeys)
		e.forResults(e.sort)
	}
	if e.statement.Limit >= 0 {
		e.forResults(func(r *result) { r.rows = limited(r.rows, e.statement.Limit) })
	}
	e.project(e.liveRows())
	if e.fatal = cmp.Or(e.fatal, e.ctx.Err()); e.fatal == nil {
		e.emitResults()
	}
	clear(e.results)
	e.results, e.weight, e.notices = e.results[:0], 0, nil
}

func limited[T any](list []T, limit int) []T {
	if limit < 0 || limit > len(list) {
		return list
	}
	return list[:limit]
}

// forResults fails the results that have a failed row, and visits the others.
func (e *Engine) forResults(visit func(*result)) {
	for i := range e.results {
		r := &e.results[i]
		if failed := slices.IndexFunc(r.rows, func(r *row) bool { return r.err != nil }); failed >= 0 {
			*r = result{err: r.rows[failed].err, seq: r.rows[failed].Seq}
		}
		if r.err == nil {
			visit(r)
		}
	}
}

func (e *Engine) liveRows() []*row {
	rows := make([]*row, 0, len(e.results))
	e.forResults(func(r *result) { rows = append(rows, r.rows...) })
	return rows
}

// sort puts nulls last in either direction, and keeps the order of equal rows.
func (e *Engine) sort(r *result) {
	for i, row := range r.rows {
		row.Index = i
	}
	slices.SortFunc(r.rows, func(a, b *row) int {
		for i, key := range e.sortKeys {
			ordering, x, y := e.statement.OrderBy[i], a.load(key.slot), b.load(key.slot)
			switch {
			case x == nil && y == nil:
				continue
			case x == nil:
				return 1
			case y == nil:
				return -1
			}
			switch order, err := datum.Compare(x, y); {
			case err != nil:
				a.err = origin{ordering.Expr.Position, "ORDER BY"}.wrap(err)
			case order != 0 && ordering.Descending:
				return -order
			case order != 0:
				return order
			}
		}
		return a.Index - b.Index
	})
}

func (e *Engine) project(rows []*row) {
	for _, r := range rows {
		r.output = make(map[string]any, len(e.columns))
	}
	for _, c := range e.columns {
		e.each(rows, c.expr, c.write)
	}
}

func (e *Engine) emitResults() {
	e.forResults(func(*result) {})
	for _, r := range e.results {
		if r.err != nil {
			e.emit(Output{Err: r.err, Seq: r.seq})
			continue
		}
		rows := make([]map[string]any, 0, len(r.rows))
		for _, row := range r.rows {
			if e.unnest != nil {
				rows = e.unnest.expand(rows, row)
			} else {
				rows = append(rows, row.output)
			}
		}
		// Without a window, each row that unnest makes is a message of its own.
		size := 1
		if e.window != nil && !e.implicit {
			size = max(len(rows), 1)
		}
		for part := range slices.Chunk(limited(rows, e.statement.Limit), size) {
			e.emit(Output{Rows: part, Seq: r.seq})
		}
	}
	for _, notice := range e.notices {
		e.emit(Output{Err: notice})
	}
}

// unnest is the column, unnest() or extract(), that makes several rows of one.
type unnest struct {
	origin
	column string
	slot   int
}

func (u *unnest) write(r *row, value any) {
	_, isArray := value.([]any)
	_, isObject := value.(map[string]any)
	switch {
	case u.name == "extract" && isObject:
		r.store(u.slot, []any{value})
	case u.name == "extract":
		r.err = u.wrap(datum.Mismatch("an object", value))
	case isArray:
		r.store(u.slot, value)
	default:
		r.err = u.wrap(datum.Mismatch("an array", value))
	}
}

// expand appends a row for each element. An object gives its members as columns.
func (u *unnest) expand(rows []map[string]any, r *row) []map[string]any {
	for _, element := range r.slots[u.slot].([]any) {
		output := maps.Clone(r.output)
		delete(output, u.column)
		if object, isObject := element.(map[string]any); isObject {
			maps.Copy(output, object)
		} else {
			output[u.column] = element
		}
		rows = append(rows, output)
	}
	return rows
}
