package builtin

import (
	"maps"
	"math"
	"slices"

	"github.com/denopool/denopool/internal/sql/datum"
)

// Aggregate is a function of the rows of a group.
type Aggregate struct {
	Signature
	// Reducer is set if the result can be had from summaries, without the rows.
	Reducer *Reducer
	apply   func(columns [][]any) (any, error)
}

// Apply computes the result. Each argument is an array with an element a row.
func (a Aggregate) Apply(args []any) (any, error) {
	if a.Reducer != nil {
		return a.Reducer.Result(a.Reducer.Extend(Summary{}, args[0].([]any)))
	}
	columns := make([][]any, len(args))
	for i, arg := range args {
		columns[i] = arg.([]any)
	}
	return a.apply(columns)
}

// Aggregates are the aggregate functions, by their names in lower case.
var Aggregates = map[string]Aggregate{
	"count":   reducing("any", Reducer{result: func(s Summary) (any, error) { return s.count, nil }}),
	"sum":     reducing("number", Reducer{adds: true, result: sum}),
	"avg":     reducing("number", Reducer{adds: true, result: average}),
	"min":     reducing("any", Reducer{direction: -1, result: best}),
	"max":     reducing("any", Reducer{direction: 1, result: best}),
	"var":     spread(0, func(variance float64) float64 { return variance }),
	"vars":    spread(1, func(variance float64) float64 { return variance }),
	"stddev":  spread(0, math.Sqrt),
	"stddevs": spread(1, math.Sqrt),

	"collect":         {Signature: signature("any"), apply: func(columns [][]any) (any, error) { return columns[0], nil }},
	"deduplicate":     {Signature: signature("any bool"), apply: deduplicate},
	"last_value":      {Signature: signature("any bool"), apply: lastValue},
	"merge_agg":       {Signature: signature("any"), apply: mergeObjects},
	"median":          ranking("number", func(sorted []float64, _ float64) float64 { return interpolate(sorted, 0.5) }),
	"percentile_cont": ranking("number number", interpolate),
	"percentile_disc": ranking("number number", nearestRank),
}

func reducing(kind string, reducer Reducer) Aggregate {
	return Aggregate{Signature: signature(kind), Reducer: &reducer}
}

func sum(s Summary) (any, error) {
	switch {
	case s.count == 0:
		return nil, nil
	case s.inexact:
		return datum.Finite(s.total)
	}
	return s.wholeTotal, nil
}

func average(s Summary) (any, error) {
	total, err := sum(s)
	if total == nil {
		return nil, err
	}
	return datum.Calculate('/', total, s.count)
}

func best(s Summary) (any, error) { return s.best, nil }

// spread makes a function of the variance, of a population (0) or a sample (1).
func spread(correction int64, finish func(variance float64) float64) Aggregate {
	return reducing("number", Reducer{adds: true, spreads: true, result: func(s Summary) (any, error) {
		if s.count <= correction {
			return nil, nil
		}
		return datum.Finite(finish(s.squares / float64(s.count-correction)))
	}})
}

// deduplicate gets whole rows ahead of its written arguments. It gives the first
// row for each key, or else only the last row, if that one's key is new.
func deduplicate(columns [][]any) (any, error) {
	rows, seen := []any{}, valueSet{}
	var lastIfNew any
	for i, key := range columns[1] {
		lastIfNew = nil
		if seen.add(key) {
			rows, lastIfNew = append(rows, columns[0][i]), columns[0][i]
		}
	}
	if firstNotNull(columns[2]) == true {
		return rows, nil
	}
	return lastIfNew, nil
}

func lastValue(columns [][]any) (any, error) {
	ignoreNull := firstNotNull(columns[1]) == true
	for _, value := range slices.Backward(columns[0]) {
		if value != nil || !ignoreNull {
			return value, nil
		}
	}
	return nil, nil
}

func mergeObjects(columns [][]any) (any, error) {
	merged := map[string]any{}
	for _, value := range columns[0] {
		object, _ := value.(map[string]any)
		maps.Copy(merged, object)
	}
	return nullIfEmpty(merged), nil
}

// ranking makes a function of the sorted numbers and a fraction from 0 to 1.
func ranking(kinds string, choose func(sorted []float64, fraction float64) float64) Aggregate {
	return Aggregate{Signature: signature(kinds), apply: func(columns [][]any) (any, error) {
		var sorted []float64
		for _, value := range columns[0] {
			if number, ok := datum.Float(value); ok {
				sorted = append(sorted, number)
			} else if value != nil {
				return nil, datum.Mismatch("a number", value)
			}
		}
		if len(sorted) == 0 {
			return nil, nil
		}
		var fraction float64
		if len(columns) > 1 {
			var ok bool
			if fraction, ok = datum.Float(columns[1][0]); !ok || fraction < 0 || fraction > 1 {
				return nil, datum.Mismatch("a percentile from 0 to 1", columns[1][0])
			}
		}
		slices.Sort(sorted)
		return datum.Finite(choose(sorted, fraction))
	}}
}

func interpolate(sorted []float64, fraction float64) float64 {
	rank, between := math.Modf(fraction * float64(len(sorted)-1))
	if between == 0 {
		return sorted[int(rank)]
	}
	return sorted[int(rank)]*(1-between) + sorted[int(rank)+1]*between
}

func nearestRank(sorted []float64, fraction float64) float64 {
	return sorted[max(int(math.Ceil(fraction*float64(len(sorted))))-1, 0)]
}
