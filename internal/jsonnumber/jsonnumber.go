// Package jsonnumber writes numbers as JSON.stringify does, and the usual ones several times as fast as strconv.
package jsonnumber

import (
	"math"
	"strconv"
)

// Append writes the shortest form that reads back as f. Negative zero is 0, and NaN and the infinities are null.
func Append(dst []byte, f float64) []byte {
	size := math.Abs(f)
	if size < 1<<53 && float64(int64(f)) == f {
		if f < 0 {
			dst = append(dst, '-')
		}
		return appendWhole(dst, int64(size))
	}
	// Most fractions are readings or prices. A decimal of up to 15 digits that reads back as f is its shortest form.
	const scale = 1e6
	if scaled := int64(size*scale + 0.5); size < 1e9 && float64(scaled)/scale == size {
		if f < 0 {
			dst = append(dst, '-')
		}
		return appendMillionths(appendWhole(dst, scaled/scale), uint32(scaled%scale))
	}
	if 1e-6 <= size && size < 1e21 {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(dst, "null"...)
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
	if n := len(dst); string(dst[n-4:n-1]) == "e-0" {
		return append(dst[:n-2], dst[n-1])
	}
	return dst
}

// triples holds the three digits of each number below 1,000.
var triples = func() (table [1000][3]byte) {
	for n := range table {
		table[n] = [3]byte{'0' + byte(n/100), '0' + byte(n/10%10), '0' + byte(n%10)}
	}
	return table
}()

func appendWhole(dst []byte, n int64) []byte {
	if n >= int64(len(triples)) {
		return strconv.AppendInt(dst, n, 10)
	}
	switch digits := &triples[n]; {
	case n >= 100:
		return append(dst, digits[0], digits[1], digits[2])
	case n >= 10:
		return append(dst, digits[1], digits[2])
	default:
		return append(dst, digits[2])
	}
}

// appendMillionths writes a fraction that is not 0.
func appendMillionths(dst []byte, n uint32) []byte {
	high, low := &triples[n/1000], &triples[n%1000]
	if dst = append(dst, '.', high[0], high[1], high[2]); n%1000 != 0 {
		dst = append(dst, low[0], low[1], low[2])
	}
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}
