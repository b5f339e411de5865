// Package value carries Go values to and from JavaScript as msgpack.
//
// A value crosses as encoding/json would see it, except that bytes, times, large integers, NaN and the infinities keep
// their meaning. docs/values.md has the mapping; the worker's half is in bootstrap_js/src/values.
package value

import "cmp"

const (
	defaultMaxBytes = 64 << 20
	defaultMaxDepth = 1000
	// Overflowing a goroutine's stack is fatal, so no setting allows more depth than encoding/json does.
	highestMaxDepth = 10_000
)

// Limits bounds one value, or one argument list.
type Limits struct {
	MaxBytes int // its encoded size; zero means 64 MiB
	MaxDepth int // how many arrays and objects may nest; zero means 1,000
}

func (l Limits) orDefaults() Limits {
	return Limits{cmp.Or(l.MaxBytes, defaultMaxBytes), min(cmp.Or(l.MaxDepth, defaultMaxDepth), highestMaxDepth)}
}

// Format tells the worker which rules to encode a result by. The zero Format follows JSON.stringify.
type Format uint8

const (
	nativeFormat Format = iota
	rowFormat
)

// FormatOf returns the format for a result that will be decoded into a T.
func FormatOf[T any]() Format {
	if _, ok := any((*T)(nil)).(*Row); ok {
		return rowFormat
	}
	return nativeFormat
}

// JSONArgs, as the only argument of a call, is the whole argument list as a JSON array.
type JSONArgs []byte

// Row is a result under the rules of SQL: an undefined member is null, a Map is a list of pairs, and NaN, the
// infinities and functions are errors. Value holds nil, bool, float64, int64 or *big.Int (from a BigInt), string,
// []byte, time.Time, []any or map[string]any.
type Row struct{ Value any }
