// Package builtin holds the operators and functions of SQL: those of one row,
// aggregates over a group, and analytic functions that remember earlier rows.
package builtin

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/denopool/denopool/internal/sql/datum"
)

// Limits on what one call may build.
const (
	maxTextBytes = 64 << 20
	maxElements  = 1 << 20
)

var errTextTooLong = fmt.Errorf("the result is longer than %d MiB", maxTextBytes>>20)

// Signature lists the parameters of a function by kind.
type Signature struct {
	kinds    []string
	required int
	variadic bool
}

// signature reads kinds separated by spaces. "?" marks one that may be left out
// and "..." one that may repeat. See converter for the kinds.
func signature(text string) Signature {
	var s Signature
	for _, word := range strings.Fields(text) {
		s.kinds = append(s.kinds, strings.TrimRight(word, "?."))
		s.variadic = strings.HasSuffix(word, "...")
		if !strings.Contains(word, "?") {
			s.required++
		}
	}
	return s
}

func (s Signature) kind(i int) string { return s.kinds[min(i, len(s.kinds)-1)] }

// CheckCount says why the function cannot take that many arguments.
func (s Signature) CheckCount(count int) error {
	wanted := fmt.Sprint(s.required)
	switch {
	case count >= s.required && (count <= len(s.kinds) || s.variadic) && (count%2 == 0 || !s.variadic || s.kind(0) != "pairs"):
		return nil
	case s.variadic && s.kind(0) == "pairs":
		wanted = "an even number of"
	case s.variadic:
		wanted = "at least " + wanted
	case s.required < len(s.kinds):
		wanted = fmt.Sprintf("%d to %d", s.required, len(s.kinds))
	}
	return fmt.Errorf("takes %s argument(s), not %d", wanted, count)
}

// CheckConstant says why a constant can never be argument i.
func (s Signature) CheckConstant(i int, value any) error {
	convert := converter(s.kind(i))
	if value == nil || convert == nil {
		return nil
	}
	_, err := convert(value)
	return err
}

// converter gives the function that makes a value of the kind out of an argument
// that is not null. It is nil for the kinds that take anything, null included.
func converter(kind string) func(any) (any, error) {
	switch kind {
	case "value":
		return func(v any) (any, error) { return v, nil }
	case "number":
		return converting("a number", datum.Float)
	case "int":
		return converting("a whole number", datum.Int)
	case "text":
		return converting("text", func(v any) (string, bool) { return datum.Text(v), true })
	case "string":
		return converting[string]("a string", nil)
	case "bool":
		return converting[bool]("a boolean", nil)
	case "array":
		return converting[[]any]("an array", nil)
	case "object":
		return converting[map[string]any]("an object", nil)
	case "time":
		return func(v any) (any, error) { return datum.Time(v, "") }
	case "regexp":
		return compiling(regexp.Compile)
	case "like":
		return compiling(compileLike)
	case "timePattern":
		return compiling(datum.ParseTimePattern)
	case "zone":
		return compiling(time.LoadLocation)
	case "type":
		return compiling(checkType)
	case "encoding":
		return compiling(checkEncoding)
	}
	return nil
}

func converting[T any](wanted string, from func(any) (T, bool)) func(any) (any, error) {
	return func(value any) (any, error) {
		if _, is := value.(T); is {
			return value, nil
		}
		if from != nil {
			if converted, ok := from(value); ok {
				return converted, nil
			}
		}
		return nil, datum.Mismatch(wanted, value)
	}
}

// compiling keeps the last result, since the argument is nearly always constant.
func compiling[T any](compile func(string) (T, error)) func(any) (any, error) {
	var source string
	var compiled any
	return func(value any) (any, error) {
		text, ok := value.(string)
		if !ok {
			return nil, datum.Mismatch("a string", value)
		}
		if compiled == nil || text != source {
			fresh, err := compile(text)
			if err != nil {
				return nil, err
			}
			source, compiled = text, fresh
		}
		return compiled, nil
	}
}

// Scalar is an operator, or a function of one row.
type Scalar struct {
	Signature
	run func(args []any) (any, error)
	// ifNull is the result when an argument that has a type is null.
	ifNull any
}

func scalar(parameters string, run func(args []any) (any, error)) Scalar {
	return Scalar{Signature: signature(parameters), run: run}
}

// total makes a function that cannot fail once its arguments are converted.
func total(parameters string, run func(args []any) any) Scalar {
	return scalar(parameters, func(args []any) (any, error) { return run(args), nil })
}

func unary[A, Result any](kind string, run func(A) Result) Scalar {
	return total(kind, func(args []any) any { return run(args[0].(A)) })
}

func binary[A, B, Result any](kinds string, run func(A, B) Result) Scalar {
	return total(kinds, func(args []any) any { return run(args[0].(A), args[1].(B)) })
}

func (s Scalar) orElse(ifNull any) Scalar {
	s.ifNull = ifNull
	return s
}

// Bind makes the function for one call site. It may overwrite its arguments.
func (s Scalar) Bind(count int) func(args []any) (any, error) {
	converters := make([]func(any) (any, error), count)
	for i := range converters {
		converters[i] = converter(s.kind(i))
	}
	return func(args []any) (result any, err error) {
		for i, convert := range converters {
			if convert != nil && args[i] == nil {
				return s.ifNull, nil
			}
		}
		for i, convert := range converters {
			if convert == nil {
				continue
			}
			if args[i], err = convert(args[i]); err != nil {
				return nil, err
			}
		}
		result, err = s.run(args)
		if f, isFloat := result.(float64); isFloat && (math.IsNaN(f) || math.IsInf(f, 0)) {
			return datum.Finite(f)
		}
		return result, err
	}
}

// optional gives argument i, or the fallback if it was left out.
func optional[T any](args []any, i int, fallback T) T {
	if i < len(args) {
		return args[i].(T)
	}
	return fallback
}

// Scalars are the functions of one row, by their names in lower case.
var Scalars = merge(mathFunctions, textFunctions, conversionFunctions, arrayFunctions, objectFunctions, timeFunctions)

func merge(tables ...map[string]Scalar) map[string]Scalar {
	all := map[string]Scalar{}
	for _, table := range tables {
		maps.Copy(all, table)
	}
	return all
}
