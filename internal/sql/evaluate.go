package sql

import (
	"context"
	"fmt"
	"slices"

	"github.com/denopool/denopool/internal/sql/datum"
	"github.com/denopool/denopool/internal/sql/syntax"
)

// expr evaluates an expression for many rows at once, so that a script call
// goes to the worker once a batch. It gives a value for each row, valid until it
// is next called. It skips rows that have failed, and fails rows by setting err.
type expr func(rows []*row) []any

// vector is the reused result of an expr.
type vector []any

func (v *vector) reset(length int) []any {
	clear(*v)
	*v = slices.Grow((*v)[:0], length)[:length]
	return *v
}

// selection is the part of a batch that goes on to another expression.
type selection struct {
	rows   []*row
	places []int // of each row in the batch
}

func (s *selection) reset() {
	clear(s.rows)
	s.rows, s.places = s.rows[:0], s.places[:0]
}

func (s *selection) add(r *row, place int) {
	s.rows, s.places = append(s.rows, r), append(s.places, place)
}

// origin names the part of a statement that an error came from.
type origin struct {
	syntax.Position
	name string
}

func (o origin) wrap(err error) error {
	return fmt.Errorf("%s (SQL %d:%d): %w", o.name, o.Line, o.Column, err)
}

// machine is what evaluation needs from the engine.
type machine struct {
	ctx    context.Context
	caller Caller
	// fatal stops the engine.
	fatal error
	// notices are errors that belong to no row.
	notices []error
	// batch is the most rows that an expr is given at once.
	batch int
}

// each evaluates an expression for any number of rows, and hands over the values
// of those that have not failed.
func (m *machine) each(rows []*row, e expr, use func(r *row, value any)) {
	for batch := range slices.Chunk(rows, m.batch) {
		for i, value := range e(batch) {
			if batch[i].err == nil {
				use(batch[i], value)
			}
		}
	}
}

// computed is an expression whose value is kept in a slot.
type computed struct {
	expr
	slot int
}

func (m *machine) compute(rows []*row, values []computed) {
	for _, c := range values {
		m.each(rows, c.expr, func(r *row, value any) { r.store(c.slot, value) })
	}
}

// reject marks the rows for which a condition, if there is one, does not hold.
func (m *machine) reject(rows []*row, condition expr) {
	if condition != nil {
		m.each(rows, condition, func(r *row, holds any) { r.rejected = holds != true })
	}
}

// survivors appends the rows that are neither rejected nor failed.
func survivors(dst, rows []*row) []*row {
	for _, r := range rows {
		if !r.rejected && r.err == nil {
			dst = append(dst, r)
		}
	}
	return dst
}

// callScript gives a result for each argument list, whatever happens. A bigint
// always reaches a script as a number: one that came as a BigInt whenever it
// was large would break the script's arithmetic.
func (m *machine) callScript(site int, args [][]any) []CallResult {
	var results []CallResult
	if m.fatal == nil && len(args) > 0 {
		for _, list := range args {
			for i, arg := range list {
				list[i], _ = datum.RoundLargeInts(arg)
			}
		}
		results, m.fatal = m.caller.Call(m.ctx, site, args)
	}
	if m.fatal != nil {
		return slices.Repeat([]CallResult{{Err: m.fatal}}, len(args))
	}
	return results
}

// reading makes an expression of what a row already has.
func reading(read func(*row) any) expr {
	var out vector
	return func(rows []*row) []any {
		values := out.reset(len(rows))
		for i, r := range rows {
			values[i] = read(r)
		}
		return values
	}
}

func constant(value any) expr { return reading(func(*row) any { return value }) }

func loading(slot int) expr { return reading(func(r *row) any { return r.load(slot) }) }

// applying calls a function with each row's arguments, in row order.
func applying(from origin, args []expr, apply func(args []any) (any, error)) expr {
	var out vector
	columns, list := make([][]any, len(args)), make([]any, len(args))
	return func(rows []*row) []any {
		for j, arg := range args {
			columns[j] = arg(rows)
		}
		values := out.reset(len(rows))
		for i, r := range rows {
			if r.err != nil {
				continue
			}
			for j, column := range columns {
				list[j] = column[i]
			}
			if value, err := apply(list); err != nil {
				r.err = from.wrap(err)
			} else {
				values[i] = value
			}
		}
		return values
	}
}

func (m *machine) scripting(from origin, site int, args []expr) expr {
	var out, flat vector
	var live selection
	var lists [][]any
	return func(rows []*row) []any {
		all := flat.reset(len(rows) * len(args))
		for j, arg := range args {
			for i, value := range arg(rows) {
				all[i*len(args)+j] = value
			}
		}
		live.reset()
		lists = lists[:0]
		for i, r := range rows {
			if r.err == nil {
				live.add(r, i)
				lists = append(lists, all[i*len(args):(i+1)*len(args)])
			}
		}
		values := out.reset(len(rows))
		for k, result := range m.callScript(site, lists) {
			if result.Err != nil {
				live.rows[k].err = from.wrap(result.Err)
			} else {
				values[live.places[k]] = result.Value
			}
		}
		return values
	}
}

// once evaluates an expression only for the rows that do not have it yet.
func once(c computed) expr {
	var missing selection
	load := loading(c.slot)
	return func(rows []*row) []any {
		missing.reset()
		for i, r := range rows {
			if r.err == nil && r.slots[c.slot] == nil {
				missing.add(r, i)
			}
		}
		if len(missing.rows) > 0 {
			for k, value := range c.expr(missing.rows) {
				missing.rows[k].store(c.slot, value)
			}
		}
		return load(rows)
	}
}

// boolean fails the rows for which an expression is neither boolean nor null.
func boolean(from origin, e expr) expr {
	return applying(from, []expr{e}, func(args []any) (any, error) {
		if _, isBool := args[0].(bool); !isBool && args[0] != nil {
			return nil, datum.Mismatch("a boolean", args[0])
		}
		return args[0], nil
	})
}

// shortCircuit is OR if decisive is true, and AND if it is false.
func shortCircuit(left, right expr, decisive bool) expr {
	var out vector
	var undecided selection
	return func(rows []*row) []any {
		values := out.reset(len(rows))
		undecided.reset()
		for i, value := range left(rows) {
			if values[i] = value == true; value != decisive {
				undecided.add(rows[i], i)
			}
		}
		for k, value := range right(undecided.rows) {
			i := undecided.places[k]
			values[i] = value == true && (decisive || values[i] == true)
		}
		return values
	}
}

// choosing is CASE. Each result is evaluated only for the rows that reach it.
func choosing(conditions, results []expr) expr {
	var out vector
	var open, next, chosen selection
	return func(rows []*row) []any {
		values := out.reset(len(rows))
		open.reset()
		for i, r := range rows {
			open.add(r, i)
		}
		for branch := 0; len(open.rows) > 0; branch++ {
			next.reset()
			chosen.reset()
			for k, holds := range conditions[branch](open.rows) {
				if holds == true {
					chosen.add(open.rows[k], open.places[k])
				} else {
					next.add(open.rows[k], open.places[k])
				}
			}
			for k, value := range results[branch](chosen.rows) {
				values[chosen.places[k]] = value
			}
			open, next = next, open
		}
		return values
	}
}
