// Package datum holds what SQL knows about single values: reading and writing
// them as JSON, converting, comparing and computing with them.
//
// A value is nil, bool, int64, a finite float64, *big.Int, string, []byte,
// time.Time, []any or map[string]any. Values are never changed in place.
package datum

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
)

// Describe names a value and its type for an error message.
func Describe(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case bool:
		return "the boolean " + Text(v)
	case int64, float64:
		return "the number " + string(AppendJSON(nil, v))
	case *big.Int:
		return "a number beyond 64 bits"
	case string:
		return fmt.Sprintf("the string %.60q", v)
	case []byte:
		return "bytes"
	case time.Time:
		return "the datetime " + Text(v)
	case []any:
		return "an array"
	}
	return "an object"
}

// Mismatch is the error for a value of the wrong type.
func Mismatch(wanted string, value any) error {
	return fmt.Errorf("expected %s but got %s", wanted, Describe(value))
}

// Float gives the value of a number of any type.
func Float(value any) (float64, bool) {
	switch v := value.(type) {
	case float64:
		return v, true
	case int64:
		return float64(v), true
	case *big.Int:
		f, _ := v.Float64()
		return f, !math.IsInf(f, 0)
	}
	return 0, false
}

// Int gives the value of a whole number that fits 64 bits.
func Int(value any) (int64, bool) {
	switch v := value.(type) {
	case int64:
		return v, true
	case float64:
		return int64(v), v == math.Trunc(v) && v >= math.MinInt64 && v < math.MaxInt64
	}
	return 0, false
}

// Text writes any value as text: null as nothing, arrays and objects as JSON.
func Text(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case []byte:
		return string(v)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case time.Time:
		return v.Format(time.RFC3339Nano)
	}
	return string(AppendJSON(nil, value))
}

// Cast converts a value that is not null to bigint, float, string, boolean,
// datetime or bytea.
func Cast(value any, kind string) (any, error) {
	var result any
	var ok bool
	switch kind {
	case "bigint":
		result, ok = castInt(value)
	case "float":
		result, ok = castFloat(value)
	case "string":
		result, ok = Text(value), true
	case "boolean":
		result, ok = castBool(value)
	case "bytea":
		result, ok = castBytes(value)
	case "datetime":
		return Time(value, "")
	}
	if !ok {
		return nil, fmt.Errorf("cannot convert %s to %s", Describe(value), kind)
	}
	return result, nil
}

func castInt(value any) (int64, bool) {
	switch v := value.(type) {
	case int64:
		return v, true
	case string:
		// Decimal first, or a zero-padded number would be read as octal.
		n, err := strconv.ParseInt(v, 10, 64)
		if err != nil {
			n, err = strconv.ParseInt(v, 0, 64)
		}
		return n, err == nil
	}
	f, isNumber := castFloat(value)
	n, fits := Int(math.Trunc(f))
	return n, isNumber && fits
}

func castFloat(value any) (float64, bool) {
	switch v := value.(type) {
	case string:
		f, err := strconv.ParseFloat(v, 64)
		return f, err == nil && isFinite(f)
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return Float(value)
}

func castBool(value any) (result, ok bool) {
	if text, isText := value.(string); isText {
		b, err := strconv.ParseBool(text)
		return b, err == nil
	}
	f, ok := castFloat(value)
	return f != 0, ok
}

// castBytes reads a string as base64 if it can be, as eKuiper does.
func castBytes(value any) ([]byte, bool) {
	switch v := value.(type) {
	case []byte:
		return v, true
	case string:
		if decoded, err := base64.StdEncoding.DecodeString(v); err == nil {
			return decoded, true
		}
		return []byte(v), true
	}
	return nil, false
}

// RoundLargeInts makes a float64 of each int64 that one cannot hold exactly. It
// copies only the arrays and objects that have such a number.
func RoundLargeInts(value any) (rounded any, changed bool) {
	const largestExact = 1<<53 - 1
	switch v := value.(type) {
	case int64:
		if v > largestExact || v < -largestExact {
			return float64(v), true
		}
	case []any:
		for i, element := range v {
			if replacement, differs := RoundLargeInts(element); differs {
				if !changed {
					value, changed = slices.Clone(v), true
				}
				value.([]any)[i] = replacement
			}
		}
	case map[string]any:
		for key, element := range v {
			if replacement, differs := RoundLargeInts(element); differs {
				if !changed {
					value, changed = maps.Clone(v), true
				}
				value.(map[string]any)[key] = replacement
			}
		}
	}
	return value, changed
}

// Size estimates the bytes of memory that a value keeps alive.
func Size(value any) int {
	const word, mapOverhead = 16, 320
	size := word
	switch v := value.(type) {
	case string:
		size += word + len(v)
	case []byte:
		size += 2*word + len(v)
	case json.RawMessage:
		size += 2*word + len(v)
	case []any:
		size += 2 * word
		for _, element := range v {
			size += Size(element)
		}
	case map[string]any:
		size += mapOverhead
		for key, element := range v {
			size += 2*word + len(key) + Size(element)
		}
	case float64, int64, time.Time:
		size += word
	}
	return size
}
