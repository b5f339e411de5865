package builtin

import (
	"fmt"

	"github.com/denopool/denopool/internal/sql/datum"
)

const maxLag = 100_000

// Analytic is a function that remembers earlier rows of a partition.
type Analytic struct {
	Signature
	// Step takes the next row. One that does not count (it failed the WHEN of
	// OVER) gets a result but changes nothing.
	Step func(memory *Memory, args []any, counts bool) (any, error)
}

// Memory is what an analytic function keeps for one partition.
type Memory struct {
	values  []any
	bytes   int
	summary Summary
	running bool
}

// Size estimates the bytes that the memory takes.
func (m *Memory) Size() int {
	const overhead = 160
	return overhead + m.bytes
}

func (m *Memory) get(i int) any {
	if i < len(m.values) {
		return m.values[i]
	}
	return nil
}

func (m *Memory) set(i int, value any) {
	for len(m.values) <= i {
		m.values = append(m.values, nil)
		m.bytes += datum.Size(nil)
	}
	m.bytes += datum.Size(value) - datum.Size(m.values[i])
	m.values[i] = value
}

// change stores a value and reports whether it differs from the one before.
func (m *Memory) change(i int, value any, ignoreNull bool) bool {
	if (value == nil && ignoreNull) || datum.Same(value, m.get(i)) {
		return false
	}
	m.set(i, value)
	return true
}

// Analytics are the analytic functions, by their names in lower case.
var Analytics = map[string]Analytic{
	"lag":         {signature("any int? any? bool?"), lag},
	"latest":      {signature("any any?"), latest},
	"had_changed": {signature("bool any..."), hadChanged},
	"changed_col": {signature("bool any"), changedColumn},
	"acc_avg":     accumulating("avg"),
	"acc_count":   accumulating("count"),
	"acc_max":     accumulating("max"),
	"acc_min":     accumulating("min"),
	"acc_sum":     accumulating("sum"),
}

func lag(m *Memory, args []any, counts bool) (any, error) {
	full := [4]any{nil, int64(1), nil, true}
	copy(full[:], args)
	value, fallback, ignoreNull := full[0], full[2], full[3] == true
	offset, ok := datum.Int(full[1])
	switch {
	case !ok || offset < 0 || offset > maxLag:
		return nil, datum.Mismatch(fmt.Sprintf("an offset from 0 to %d", maxLag), full[1])
	case offset == 0:
		return value, nil
	}
	result := fallback
	if back := len(m.values) - int(offset); back >= 0 {
		result = m.values[back]
	}
	if counts && (value != nil || !ignoreNull) {
		m.set(len(m.values), value)
		for len(m.values) > int(offset) {
			m.bytes -= datum.Size(m.values[0])
			m.values[0] = nil
			m.values = m.values[1:]
		}
	}
	return result, nil
}

func latest(m *Memory, args []any, counts bool) (any, error) {
	if counts && args[0] != nil {
		m.set(0, args[0])
	}
	if value := m.get(0); value != nil {
		return value, nil
	}
	return firstNotNull(args[1:]), nil
}

func hadChanged(m *Memory, args []any, counts bool) (any, error) {
	ignoreNull, ok := args[0].(bool)
	if !ok {
		return nil, datum.Mismatch("a boolean", args[0])
	}
	changed := false
	for i, value := range args[1:] {
		if counts && m.change(i, value, ignoreNull) {
			changed = true
		}
	}
	return changed, nil
}

func changedColumn(m *Memory, args []any, counts bool) (any, error) {
	if changed, err := hadChanged(m, args, counts); changed != true {
		return nil, err
	}
	return args[1], nil
}

// accumulating makes the running form of an aggregate. With two more arguments
// it runs from a row where the first holds through one where the second does.
func accumulating(name string) Analytic {
	reducer := Aggregates[name].Reducer
	return Analytic{signature("any bool? bool?"), func(m *Memory, args []any, counts bool) (any, error) {
		if !m.running {
			m.summary, m.running = Summary{}, len(args) == 1 || args[1] == true
		}
		if counts && m.running && args[0] != nil {
			if name != "count" {
				number, ok := datum.Float(args[0])
				if !ok {
					return nil, datum.Mismatch("a number", args[0])
				}
				args[0] = number
			}
			m.summary = reducer.Extend(m.summary, args[:1])
		}
		if len(args) == 3 && args[2] == true {
			m.running = false
		}
		result, err := reducer.Result(m.summary)
		if result == nil {
			result = 0.0
		}
		return result, err
	}}
}
