package builtin

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/denopool/denopool/internal/sql/datum"
)

var errTooManyElements = fmt.Errorf("the result must have from 0 to %d elements", maxElements)

var arrayFunctions = map[string]Scalar{
	"array_cardinality":   unary("array", func(a []any) int64 { return int64(len(without(a, nil))) }).orElse(int64(0)),
	"array_concat":        scalar("any...", concatArrays),
	"array_contains":      search(func(a []any, v any) any { return position(a, v) >= 0 }).orElse(false),
	"array_contains_any":  binary("array array", func(a, b []any) bool { return len(intersect(a, b)) > 0 }).orElse(false),
	"array_create":        total("any?...", func(args []any) any { return nullIfEmpty(without(args, nil)) }),
	"array_distinct":      unary("array", func(a []any) []any { return except(a, nil) }),
	"array_except":        scalar("array any", exceptArray),
	"array_flatten":       unary("array", flatten),
	"array_intersect":     binary("array array", intersect),
	"array_join":          scalar("array string string?", joinArray),
	"array_last_position": search(lastPosition).orElse(int64(-1)),
	"array_max":           scalar("array", func(args []any) (any, error) { return Aggregates["max"].Apply(args) }),
	"array_min":           scalar("array", func(args []any) (any, error) { return Aggregates["min"].Apply(args) }),
	"array_position":      search(func(a []any, v any) any { return position(a, v) }).orElse(int64(-1)),
	"array_remove":        search(func(a []any, v any) any { return without(a, v) }),
	"array_shuffle":       unary("array", shuffle),
	"array_sort":          scalar("array", sortArray),
	"array_union":         scalar("any any", union),
	"cardinality":         unary("value", cardinality).orElse(int64(0)),
	"element_at":          Operators["[]"],
	"repeat":              scalar("value int", repeat),
	"sequence":            scalar("int int int?", sequence),
}

// search makes a function of an array and a value that may be null.
func search(run func(array []any, value any) any) Scalar {
	return total("array any", func(args []any) any { return run(args[0].([]any), args[1]) })
}

func cardinality(value any) int64 {
	switch value.(type) {
	case []any, []byte:
		return length(value)
	}
	return 0
}

func nullIfEmpty[T []any | map[string]any](collection T) any {
	if len(collection) == 0 {
		return nil
	}
	return collection
}

// sameAs makes a test for the content of one value.
func sameAs(value any) func(any) bool {
	wanted := string(datum.AppendKey(nil, value))
	var key []byte
	return func(other any) bool {
		key = datum.AppendKey(key[:0], other)
		return string(key) == wanted
	}
}

func position(array []any, value any) int64 { return int64(slices.IndexFunc(array, sameAs(value))) }

func lastPosition(array []any, value any) any {
	same := sameAs(value)
	i := len(array) - 1
	for i >= 0 && !same(array[i]) {
		i--
	}
	return int64(i)
}

func without(array []any, value any) []any {
	return slices.DeleteFunc(append([]any{}, array...), sameAs(value))
}

// valueSet holds values by their content.
type valueSet map[string]bool

// add reports whether the value is new.
func (s valueSet) add(value any) bool {
	before := len(s)
	s[string(datum.AppendKey(nil, value))] = true
	return len(s) > before
}

// except gives the distinct elements of a that are not in b.
func except(a, b []any) []any {
	seen := valueSet{}
	for _, value := range b {
		seen.add(value)
	}
	return slices.DeleteFunc(append([]any{}, a...), func(value any) bool { return !seen.add(value) })
}

func intersect(a, b []any) []any { return except(b, except(b, a)) }

// gather joins arrays, skipping nulls.
func gather(arrays []any) ([]any, error) {
	all := []any{}
	for _, value := range arrays {
		array, ok := value.([]any)
		if !ok && value != nil {
			return nil, datum.Mismatch("an array", value)
		}
		if all = append(all, array...); len(all) > maxElements {
			return nil, errTooManyElements
		}
	}
	return all, nil
}

func concatArrays(args []any) (any, error) { return gather(args) }

func union(args []any) (any, error) {
	all, err := gather(args)
	return except(all, nil), err
}

func exceptArray(args []any) (any, error) {
	unwanted, err := gather(args[1:])
	return except(args[0].([]any), unwanted), err
}

func flatten(array []any) []any {
	flat := []any{}
	for _, value := range array {
		if inner, ok := value.([]any); ok {
			flat = append(flat, inner...)
		} else {
			flat = append(flat, value)
		}
	}
	return flat
}

func joinArray(args []any) (any, error) {
	var parts []any
	for _, value := range args[0].([]any) {
		if value != nil {
			parts = append(parts, value)
		} else if standIn := optional(args, 2, ""); standIn != "" {
			parts = append(parts, standIn)
		}
	}
	return join(parts, args[1].(string))
}

func shuffle(array []any) []any {
	array = slices.Clone(array)
	rand.Shuffle(len(array), func(i, j int) { array[i], array[j] = array[j], array[i] })
	return array
}

// sortArray puts nulls last.
func sortArray(args []any) (any, error) {
	array := args[0].([]any)
	sorted := without(array, nil)
	var failure error
	slices.SortStableFunc(sorted, func(a, b any) int {
		order, err := datum.Compare(a, b)
		if err != nil {
			failure = err
		}
		return order
	})
	return append(sorted, make([]any, len(array)-len(sorted))...), failure
}

func repeat(args []any) (any, error) {
	count := args[1].(int64)
	if count < 0 || count > maxElements {
		return nil, errTooManyElements
	}
	return slices.Repeat(args[:1], int(count)), nil
}

func sequence(args []any) (any, error) {
	start, stop, step := args[0].(int64), args[1].(int64), int64(1)
	if stop < start {
		step = -1
	}
	step = optional(args, 2, step)
	count := math.Floor((float64(stop)-float64(start))/float64(step)) + 1
	if step == 0 || count < 0 || count > maxElements {
		return nil, errTooManyElements
	}
	numbers := make([]any, int(count))
	for i := range numbers {
		numbers[i] = start + int64(i)*step
	}
	return numbers, nil
}
