package datum

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"time"
)

// Compare orders two numbers, strings, booleans or byte strings, or a datetime
// against anything that can be read as one.
func Compare(a, b any) (int, error) {
	switch x := a.(type) {
	case int64:
		if y, ok := b.(int64); ok {
			return cmp.Compare(x, y), nil
		}
	case *big.Int:
		if y, ok := b.(*big.Int); ok {
			return x.Cmp(y), nil
		}
	case string:
		if y, ok := b.(string); ok {
			return cmp.Compare(x, y), nil
		}
	case bool:
		if y, ok := b.(bool); ok {
			return cmp.Compare(rank(x), rank(y)), nil
		}
	case []byte:
		if y, ok := b.([]byte); ok {
			return bytes.Compare(x, y), nil
		}
	case time.Time:
		y, err := Time(b, "")
		return x.Compare(y), err
	}
	if x, ok := Float(a); ok {
		if y, ok := Float(b); ok {
			return cmp.Compare(x, y), nil
		}
	}
	if y, ok := b.(time.Time); ok {
		x, err := Time(a, "")
		return x.Compare(y), err
	}
	return 0, fmt.Errorf("cannot compare %s with %s", Describe(a), Describe(b))
}

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Same reports whether two values of any type have the same content. Unlike the
// = of SQL it holds for two nulls, and never fails.
func Same(a, b any) bool {
	var x, y [64]byte
	return bytes.Equal(AppendKey(x[:0], a), AppendKey(y[:0], b))
}

// AppendKey appends bytes that only values with the same content share. Keys of
// several values can be joined without ambiguity.
func AppendKey(dst []byte, value any) []byte {
	if n, whole := Int(value); whole {
		return binary.LittleEndian.AppendUint64(append(dst, 'i'), uint64(n))
	}
	switch v := value.(type) {
	case nil:
		return append(dst, 'n')
	case bool:
		return append(dst, 'b', byte(rank(v)))
	case float64:
		return binary.LittleEndian.AppendUint64(append(dst, 'f'), math.Float64bits(v))
	case string:
		return append(binary.AppendUvarint(append(dst, 's'), uint64(len(v))), v...)
	}
	// JSON text holds no zero byte.
	return append(append(append(dst, 'j'), AppendJSON(nil, value)...), 0)
}
