package value

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
)

// token is the kind of value that the reader has just met.
type token uint8

const (
	badToken token = iota
	nullToken
	boolToken   // number is 0 or 1
	numberToken // number
	stringToken // payload
	bytesToken  // payload
	bigIntToken // payload, read by digits or integer
	dateToken   // payload, read by date
	arrayToken  // count values follow
	objectToken // count keys and values follow
)

const (
	// One byte from a worker can stand for a large Go value, so memory has a limit of its own. The factor lets a
	// full-size list of small objects into map[string]any.
	memoryPerLimitByte = 16
	minMemoryLimit     = 1 << 20
	// Short strings are cut from a shared copy of this many bytes, which saves an allocation for each.
	windowSize = 1024
)

// reader splits untrusted msgpack into tokens. It believes no length that the data cannot back.
type reader struct {
	data   []byte
	pos    int
	limits Limits
	// Each value takes at least a byte, so all the arrays and objects together cannot declare more than len(data).
	undeclared int
	memory     int // what decoding may still allocate

	number  float64
	count   int
	start   int  // of the payload, which ends at pos
	intCode byte // how a bigIntToken is written

	window      string
	windowStart int
}

func newReader(data []byte, l Limits) reader {
	memory := min(l.MaxBytes, math.MaxInt/memoryPerLimitByte) * memoryPerLimitByte
	return reader{data: data, limits: l, undeclared: len(data), memory: max(memory, minMemoryLimit)}
}

func (r *reader) next() token {
	if r.pos >= len(r.data) {
		return badToken
	}
	code := r.data[r.pos]
	if code&^maxFixStr == codeFixStr {
		r.pos++
		return r.take(stringToken, int(code&maxFixStr))
	}
	var isNumber bool
	if r.number, isNumber = r.nextNumber(); isNumber {
		return numberToken
	}
	r.pos++
	switch {
	case code == codeMap32: // what a worker writes for any object
		return r.declare(objectToken, r.length(4))
	case code&^maxFixCount == codeFixMap:
		return r.declare(objectToken, int(code&maxFixCount))
	case code&^maxFixCount == codeFixArray:
		return r.declare(arrayToken, int(code&maxFixCount))
	}
	return r.nextSized(code)
}

// nextNumber is next for a loop that expects numbers. It leaves any other token where it is.
func (r *reader) nextNumber() (float64, bool) {
	switch rest := r.data[r.pos:]; {
	case len(rest) > 0 && int8(rest[0]) >= minFixInt:
		r.pos++
		return float64(int8(rest[0])), true
	case len(rest) > 8 && rest[0] == codeDouble:
		r.pos += 9
		return math.Float64frombits(binary.BigEndian.Uint64(rest[1:])), true
	case len(rest) > 2 && rest[0] == codeInt16:
		r.pos += 3
		return float64(int16(binary.BigEndian.Uint16(rest[1:]))), true
	case len(rest) > 4 && rest[0] == codeInt32:
		r.pos += 5
		return float64(int32(binary.BigEndian.Uint32(rest[1:]))), true
	}
	return 0, false
}

func (r *reader) nextSized(code byte) token {
	switch code {
	case codeNil:
		return nullToken
	case codeFalse, codeTrue:
		r.number = float64(code - codeFalse)
		return boolToken
	case codeInt64, codeUint64:
		r.intCode = code
		return r.take(bigIntToken, 8)
	case codeStr8, codeStr16, codeStr32:
		return r.take(stringToken, r.length(1<<(code-codeStr8)))
	case codeBin16, codeBin32:
		return r.take(bytesToken, r.length(2<<(code-codeBin16)))
	case codeArray16, codeArray32:
		return r.declare(arrayToken, r.length(2<<(code-codeArray16)))
	case codeMap16:
		return r.declare(objectToken, r.length(2))
	case codeExt8, codeExt16, codeExt32:
		return r.extension(r.length(1 << (code - codeExt8)))
	}
	return badToken
}

// length reads a length of the given size. It is negative if the data ends first, or if it overflows an int.
func (r *reader) length(size int) int {
	if size > len(r.data)-r.pos {
		return -1
	}
	n := 0
	for _, b := range r.data[r.pos : r.pos+size] {
		n = n<<8 | int(b)
	}
	r.pos += size
	return n
}

func (r *reader) take(t token, size int) token {
	if size < 0 || size > len(r.data)-r.pos {
		return badToken
	}
	r.start = r.pos
	r.pos += size
	return t
}

func (r *reader) declare(t token, count int) token {
	if count < 0 || count > r.undeclared {
		return badToken
	}
	r.undeclared -= count
	r.count = count
	return t
}

func (r *reader) extension(size int) token {
	kind := r.length(1)
	if r.take(dateToken, size) == badToken {
		return badToken
	}
	if kind == extTime && size == timeSize {
		nanoseconds, seconds := r.timestamp()
		if nanoseconds < int64(time.Second) && -maxDateSeconds <= seconds && seconds <= maxDateSeconds {
			return dateToken
		}
	}
	if kind == extBigInt {
		digits := magnitude(r.payload())
		notDigit := func(c byte) bool { return !isDigit(c) }
		if len(digits) > 0 && len(digits) <= maxBigIntDigits && digits[0] != '0' && !slices.ContainsFunc(digits, notDigit) {
			r.intCode = codeExt8
			return bigIntToken
		}
	}
	return badToken
}

func (r *reader) payload() []byte { return r.data[r.start:r.pos] }

// text returns a copy of the payload.
func (r *reader) text() string {
	if r.pos > r.windowStart+len(r.window) {
		r.windowStart = r.start
		r.window = string(r.data[r.start:max(r.pos, min(r.start+windowSize, len(r.data)))])
	}
	return r.window[r.start-r.windowStart : r.pos-r.windowStart]
}

func (r *reader) timestamp() (nanoseconds, seconds int64) {
	return int64(binary.BigEndian.Uint32(r.payload())), int64(binary.BigEndian.Uint64(r.payload()[4:]))
}

func (r *reader) date() time.Time {
	nanoseconds, seconds := r.timestamp()
	return time.Unix(seconds, nanoseconds).UTC()
}

// integer returns a BigInt as the first of int64, uint64 and *big.Int that holds it.
func (r *reader) integer() any {
	if r.intCode != codeExt8 {
		bits := binary.BigEndian.Uint64(r.payload())
		if r.intCode == codeUint64 && bits > math.MaxInt64 {
			return bits
		}
		return int64(bits)
	}
	n, _ := new(big.Int).SetString(string(r.payload()), 10)
	switch {
	case n.IsInt64():
		return n.Int64()
	case n.IsUint64():
		return n.Uint64()
	}
	return n
}

func (r *reader) appendDigits(dst []byte) []byte {
	switch r.intCode {
	case codeInt64:
		return strconv.AppendInt(dst, int64(binary.BigEndian.Uint64(r.payload())), 10)
	case codeUint64:
		return strconv.AppendUint(dst, binary.BigEndian.Uint64(r.payload()), 10)
	}
	return append(dst, r.payload()...)
}

// key reads the key of a member into the payload.
func (r *reader) key() *failure {
	if r.next() != stringToken {
		return r.malformed()
	}
	return nil
}

// enter checks the limits for the array or object just met, each of whose members will take size bytes in Go.
func (r *reader) enter(depth, size int) *failure {
	if depth >= r.limits.MaxDepth {
		return tooDeep(r.limits)
	}
	descend(depth)
	return r.allocate(r.count, size)
}

func (r *reader) allocate(count, size int) *failure {
	bytes := int64(count) * int64(size)
	if bytes > int64(r.memory) {
		return fail("too large: as Go values it would take over %d times the limit of %d bytes", memoryPerLimitByte, r.limits.MaxBytes)
	}
	r.memory -= int(bytes)
	return nil
}

// skip passes over the rest of a value.
func (r *reader) skip(t token, depth int) *failure {
	switch t {
	case badToken:
		return r.malformed()
	case arrayToken, objectToken:
		if f := r.enter(depth, 0); f != nil {
			return f
		}
		for range r.count {
			if t == objectToken && r.next() != stringToken {
				return r.malformed()
			}
			if f := r.skip(r.next(), depth+1); f != nil {
				return f
			}
		}
	}
	return nil
}

func (r *reader) malformed() *failure {
	return fail("malformed data at byte %d", r.pos)
}
