// Package value carries Go values to and from JavaScript as msgpack.
package value

import (
	"encoding/binary"
	"encoding/json"
)

// Limits bounds one value.
type Limits struct{ MaxBytes, MaxDepth int }

// Format tells the worker which rules to encode a result by.
type Format uint8

// FormatOf returns the format for a result that will be decoded into a T.
func FormatOf[T any]() Format {
	if _, ok := any((*T)(nil)).(*Row); ok {
		return 2
	}
	return 0
}

// JSONArgs is a whole argument list as a JSON array.
type JSONArgs []byte

// Row is a result under the rules of SQL.
type Row struct{ Value any }

// Error says which part of a value cannot cross, and why.
type Error struct{ Path, Reason string }

func (e *Error) Error() string { return e.Path + ": " + e.Reason }

// AppendArgs appends an argument list.
func AppendArgs(dst []byte, args []any, l Limits) ([]byte, error) {
	if len(args) == 1 {
		if list, ok := args[0].(JSONArgs); ok {
			return Append(dst, json.RawMessage(list), l)
		}
	}
	return Append(dst, append([]any{}, args...), l)
}

// Append appends one value.
func Append(dst []byte, v any, _ Limits) ([]byte, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return dst, &Error{"$", err.Error()}
	}
	dst = binary.BigEndian.AppendUint32(append(dst, 0xc9), uint32(len(text)))
	return append(append(dst, 1), text...), nil
}

// Decode stores one value in what into points to.
func Decode(data []byte, into any, _ Limits) error {
	if row, ok := into.(*Row); ok {
		into = &row.Value
	}
	if err := json.Unmarshal(data[min(6, len(data)):], into); err != nil {
		return &Error{"$", err.Error()}
	}
	return nil
}
