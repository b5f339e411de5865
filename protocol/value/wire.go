package value

import (
	"encoding/binary"
	"math"
	"time"
	"unicode/utf8"
)

// The msgpack codes in use. They are constants, which the library's are not, so that a switch on them is a jump table.
const (
	codeFixMap   = 0x80
	codeFixArray = 0x90
	codeFixStr   = 0xa0
	codeNil      = 0xc0
	codeFalse    = 0xc2
	codeTrue     = 0xc3
	codeBin16    = 0xc5
	codeBin32    = 0xc6
	codeExt8     = 0xc7
	codeExt16    = 0xc8
	codeExt32    = 0xc9
	codeDouble   = 0xcb
	codeUint64   = 0xcf
	codeInt16    = 0xd1
	codeInt32    = 0xd2
	codeInt64    = 0xd3
	codeFixExt1  = 0xd4
	codeStr8     = 0xd9
	codeStr16    = 0xda
	codeStr32    = 0xdb
	codeArray16  = 0xdc
	codeArray32  = 0xdd
	codeMap16    = 0xde
	codeMap32    = 0xdf

	minFixInt   = -32
	maxFixCount = 15
	maxFixStr   = 31
)

// The wire is msgpack with two conventions, which bootstrap_js/src/values/wire.ts shares:
//
//   - fixstr and str 8 hold only ASCII, so that the worker can cut them out of one decoded block.
//   - int 64 and uint 64 are BigInts. A Number past 32 bits is a float 64.
//
// The last three extensions appear only in argument lists, which Go writes and never reads.
const (
	extTime     = 0xff // msgpack's timestamp, in its 96-bit form
	extBigInt   = 1    // decimal digits
	extJSON     = 2    // JSON text with no integer beyond 2^53
	extNewShape = 3    // first in an array: a serial number and the keys of an object; the other elements are its values
	extShape    = 4    // the same, with the keys of the nth extNewShape of this list
)

const (
	maxExactInteger = 1 << 53
	maxNumberSize   = 9
	timeSize        = 12
	// Converting between digits and binary takes more than linear time.
	maxBigIntDigits = 100_000
	// A Date reaches 100 million days either side of 1970.
	maxDateSeconds = 100_000_000 * 24 * 60 * 60
)

func appendBool(dst []byte, v bool) []byte {
	if v {
		return append(dst, codeTrue)
	}
	return append(dst, codeFalse)
}

func appendInt(dst []byte, n int64) []byte {
	switch {
	case minFixInt <= n && n <= math.MaxInt8:
		return append(dst, byte(n))
	case n == int64(int16(n)):
		return append(dst, codeInt16, byte(n>>8), byte(n))
	case n == int64(int32(n)):
		return binary.BigEndian.AppendUint32(append(dst, codeInt32), uint32(n))
	case -maxExactInteger <= n && n <= maxExactInteger:
		return appendDouble(dst, float64(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, codeInt64), uint64(n))
}

func appendUint(dst []byte, n uint64) []byte {
	if n <= math.MaxInt64 {
		return appendInt(dst, int64(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, codeUint64), n)
}

// appendFloat writes a whole number as an integer, which is shorter and which V8 stores unboxed.
func appendFloat(dst []byte, f float64) []byte {
	if n := int32(f); math.Float64bits(float64(n)) == math.Float64bits(f) {
		return appendInt(dst, int64(n))
	}
	return appendDouble(dst, f)
}

func appendDouble(dst []byte, f float64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, codeDouble), math.Float64bits(f))
}

func appendString[S string | []byte](dst []byte, s S) []byte {
	switch {
	case len(s) > math.MaxUint8 || !isASCII(s):
		text := wellFormed(string(s))
		return append(appendLength(dst, codeStr16, len(text)), text...)
	case len(s) <= maxFixStr:
		dst = append(dst, codeFixStr|byte(len(s)))
	default:
		dst = append(dst, codeStr8, byte(len(s)))
	}
	return append(dst, s...)
}

func isASCII[S string | []byte](s S) bool {
	var seen byte
	for ; len(s) >= 4; s = s[4:] {
		seen |= s[0] | s[1] | s[2] | s[3]
	}
	for i := range len(s) {
		seen |= s[i]
	}
	return seen < utf8.RuneSelf
}

// wellFormed puts U+FFFD for each byte that is not UTF-8, as encoding/json does.
func wellFormed(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return string([]rune(s))
}

// appendLength writes a 16-bit header, or the 32-bit one, whose code is always the next.
func appendLength(dst []byte, code16 byte, n int) []byte {
	if n <= math.MaxUint16 {
		return append(dst, code16, byte(n>>8), byte(n))
	}
	return binary.BigEndian.AppendUint32(append(dst, code16+1), uint32(n))
}

func appendArrayHeader(dst []byte, n int) []byte {
	if n <= maxFixCount {
		return append(dst, codeFixArray|byte(n))
	}
	return appendLength(dst, codeArray16, n)
}

func appendMapHeader(dst []byte, n int) []byte {
	if n <= maxFixCount {
		return append(dst, codeFixMap|byte(n))
	}
	return appendLength(dst, codeMap16, n)
}

func appendExtension(dst []byte, kind byte, data []byte) []byte {
	return append(append(appendLength(dst, codeExt16, len(data)), kind), data...)
}

func appendTime(dst []byte, t time.Time) []byte {
	dst = append(dst, codeExt8, timeSize, extTime)
	dst = binary.BigEndian.AppendUint32(dst, uint32(t.Nanosecond()))
	return binary.BigEndian.AppendUint64(dst, uint64(t.Unix()))
}
