package builtin

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/denopool/denopool/internal/sql/datum"
)

// Operators are named as in a syntax tree. AND and OR are not here, since they
// decide whether their right side runs.
var Operators = map[string]Scalar{
	"+": arithmetic('+'), "-": arithmetic('-'), "*": arithmetic('*'), "/": arithmetic('/'), "%": arithmetic('%'),
	"&": bitwise(and), "|": bitwise(or), "^": bitwise(xor),

	"=":  comparison(func(order int) bool { return order == 0 }),
	"!=": comparison(func(order int) bool { return order != 0 }),
	"<":  comparison(func(order int) bool { return order < 0 }),
	"<=": comparison(func(order int) bool { return order <= 0 }),
	">":  comparison(func(order int) bool { return order > 0 }),
	">=": comparison(func(order int) bool { return order >= 0 }),

	"BETWEEN": between(true), "NOT BETWEEN": between(false),
	"LIKE": like(true), "NOT LIKE": like(false),
	"IN": in(true), "NOT IN": in(false),

	"IS NULL":     total("any", func(args []any) any { return args[0] == nil }),
	"IS NOT NULL": total("any", func(args []any) any { return args[0] != nil }),
	"NOT":         unary("bool", func(b bool) bool { return !b }),
	"NEGATE":      scalar("value", func(args []any) (any, error) { return datum.Calculate('-', int64(0), args[0]) }),

	"()":  total("any...", func(args []any) any { return slices.Clone(args) }),
	"->":  scalar("value string", member),
	"[]":  scalar("value value", elementAt),
	"[:]": scalar("value int int?", slice),
}

func arithmetic(operator byte) Scalar {
	return scalar("value value", func(args []any) (any, error) { return datum.Calculate(operator, args[0], args[1]) })
}

func and(a, b int64) int64 { return a & b }
func or(a, b int64) int64  { return a | b }
func xor(a, b int64) int64 { return a ^ b }

// bitwise takes two whole numbers or two booleans.
func bitwise(combine func(a, b int64) int64) Scalar {
	bit := map[any]int64{true: 1}
	return scalar("value value", func(args []any) (any, error) {
		a, aIsBool := args[0].(bool)
		b, bIsBool := args[1].(bool)
		if aIsBool && bIsBool {
			return combine(bit[a], bit[b]) == 1, nil
		}
		x, xOK := datum.Int(args[0])
		y, yOK := datum.Int(args[1])
		if !xOK || !yOK {
			return nil, fmt.Errorf("expected two whole numbers but got %s and %s", datum.Describe(args[0]), datum.Describe(args[1]))
		}
		return combine(x, y), nil
	})
}

func comparison(holds func(order int) bool) Scalar {
	return scalar("value value", func(args []any) (any, error) {
		order, err := datum.Compare(args[0], args[1])
		return holds(order), err
	}).orElse(false)
}

func between(wanted bool) Scalar {
	return scalar("value value value", func(args []any) (any, error) {
		low, err := datum.Compare(args[0], args[1])
		if err != nil {
			return nil, err
		}
		high, err := datum.Compare(args[0], args[2])
		return (low >= 0 && high <= 0) == wanted, err
	}).orElse(false)
}

func like(wanted bool) Scalar {
	return binary("string like", func(text string, pattern *regexp.Regexp) bool {
		return pattern.MatchString(text) == wanted
	}).orElse(false)
}

func compileLike(pattern string) (*regexp.Regexp, error) {
	var source strings.Builder
	escaped := false
	for _, char := range pattern {
		switch {
		case char == '\\' && !escaped:
			escaped = true
			continue
		case char == '%' && !escaped:
			source.WriteString(".*")
		case char == '_' && !escaped:
			source.WriteString(".")
		default:
			source.WriteString(regexp.QuoteMeta(string(char)))
		}
		escaped = false
	}
	if escaped {
		source.WriteString(`\\`)
	}
	return regexp.Compile("(?s)^" + source.String() + "$")
}

func in(wanted bool) Scalar {
	return scalar("value any", func(args []any) (any, error) {
		candidates, isArray := args[1].([]any)
		if !isArray && args[1] != nil {
			return nil, datum.Mismatch("a list or an array", args[1])
		}
		for _, candidate := range candidates {
			if candidate == nil {
				continue
			}
			if order, err := datum.Compare(args[0], candidate); err != nil || order == 0 {
				return wanted, err
			}
		}
		return !wanted, nil
	}).orElse(false)
}

func member(args []any) (any, error) {
	switch container := args[0].(type) {
	case map[string]any:
		return container[args[1].(string)], nil
	case []any:
		return nil, fmt.Errorf("an array has no member %q: pick an element first, as in a[0]", args[1])
	}
	return nil, nil
}

// place resolves an index that may count from the end. It must be below limit.
func place(index int64, length, limit int) (int, error) {
	resolved := index
	if index < 0 {
		resolved += int64(length)
	}
	if resolved < 0 || resolved >= int64(limit) {
		return 0, fmt.Errorf("index %d is out of range for %d element(s)", index, length)
	}
	return int(resolved), nil
}

func element[T any](list []T, index any) (found T, err error) {
	whole, ok := datum.Int(index)
	if !ok {
		return found, datum.Mismatch("a whole number as the index", index)
	}
	i, err := place(whole, len(list), len(list))
	if err != nil {
		return found, err
	}
	return list[i], nil
}

func elementAt(args []any) (any, error) {
	switch container := args[0].(type) {
	case []any:
		return element(container, args[1])
	case []byte:
		b, err := element(container, args[1])
		return int64(b), err
	case map[string]any:
		if key, ok := args[1].(string); ok {
			return container[key], nil
		}
	}
	return nil, datum.Mismatch("an array", args[0])
}

func slice(args []any) (any, error) {
	switch container := args[0].(type) {
	case []any:
		return cut(container, args)
	case []byte:
		return cut(container, args)
	}
	return nil, datum.Mismatch("an array", args[0])
}

func cut[T any](list []T, args []any) ([]T, error) {
	from, err := place(args[1].(int64), len(list), max(len(list), 1))
	if err != nil {
		return nil, err
	}
	to, err := place(optional(args, 2, int64(len(list))), len(list), len(list)+1)
	if err != nil {
		return nil, err
	}
	if from > to {
		return nil, fmt.Errorf("the slice starts at %d, after its end at %d", from, to)
	}
	return list[from:to:to], nil
}
