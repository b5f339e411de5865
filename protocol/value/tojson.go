package value

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
)

// jsonSize guesses how long so many bytes of msgpack are as JSON.
func jsonSize(size int) int { return size + size/4 + 8 }

// appendJSON writes the value that starts with t as JSON.stringify would. Writing it here, from checked tokens, means
// that no worker can put invalid JSON or a line break into a json.RawMessage.
func (r *reader) appendJSON(dst []byte, t token, depth int) ([]byte, *failure) {
	switch t {
	case stringToken:
		return appendQuoted(dst, r.payload()), nil
	case numberToken:
		if isFinite(r.number) {
			return appendNumber(dst, r.number), nil
		}
		return append(dst, "null"...), nil
	case nullToken:
		return append(dst, "null"...), nil
	case boolToken:
		return strconv.AppendBool(dst, r.number != 0), nil
	case bigIntToken:
		return r.appendDigits(dst), nil
	case bytesToken:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), r.payload()), '"'), nil
	case dateToken:
		return append(appendISODate(append(dst, '"'), r.date()), '"'), nil
	case arrayToken:
		return r.appendArray(dst, depth)
	case objectToken:
		return r.appendObject(dst, depth)
	}
	return nil, r.malformed()
}

func (r *reader) appendArray(dst []byte, depth int) (_ []byte, f *failure) {
	if f = r.enter(depth, 0); f != nil {
		return nil, f
	}
	dst = append(dst, '[')
	for i := range r.count {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, f = r.appendJSON(dst, r.next(), depth+1); f != nil {
			return nil, f.atIndex(i)
		}
	}
	return append(dst, ']'), nil
}

func (r *reader) appendObject(dst []byte, depth int) (_ []byte, f *failure) {
	if f = r.enter(depth, 0); f != nil {
		return nil, f
	}
	dst = append(dst, '{')
	for i := range r.count {
		if i > 0 {
			dst = append(dst, ',')
		}
		if f = r.key(); f != nil {
			return nil, f
		}
		key := r.payload()
		if dst, f = r.appendJSON(append(appendQuoted(dst, key), ':'), r.next(), depth+1); f != nil {
			return nil, f.atKey(string(key))
		}
	}
	return append(dst, '}'), nil
}

// escapes holds JSON.stringify's form of each byte that needs one.
var escapes = func() (table [utf8.RuneSelf]string) {
	for c := range ' ' {
		table[c] = fmt.Sprintf(`\u%04x`, c)
	}
	table['\b'], table['\f'], table['\n'], table['\r'], table['\t'] = `\b`, `\f`, `\n`, `\r`, `\t`
	table['"'], table['\\'] = `\"`, `\\`
	return table
}()

func appendQuoted(dst, text []byte) []byte {
	dst = append(slices.Grow(dst, len(text)+2), '"')
	start, seen, copied := len(dst), byte(0), 0
	for i, c := range text {
		seen |= c
		if needsEscape[c] {
			dst = append(append(dst, text[copied:i]...), escapes[c]...)
			copied = i + 1
		}
	}
	dst = append(dst, text[copied:]...)
	if seen >= utf8.RuneSelf && !utf8.Valid(text) {
		dst = append(dst[:start], wellFormed(string(dst[start:]))...)
	}
	return append(dst, '"')
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

// appendNumber writes a number as JavaScript does.
func appendNumber(dst []byte, f float64) []byte {
	size := math.Abs(f)
	if size < maxExactInteger && float64(int64(f)) == f {
		return strconv.AppendInt(dst, int64(f), 10)
	}
	// Most fractions are readings or prices. A decimal of up to 15 digits that reads back as f is its shortest form.
	const scale = 1e6
	if scaled := uint64(size*scale + 0.5); size < 1e9 && float64(scaled)/scale == size {
		if f < 0 {
			dst = append(dst, '-')
		}
		dst = append(strconv.AppendUint(dst, scaled/scale, 10), '.')
		for rest := uint32(scaled % scale); rest > 0; rest = rest % (scale / 10) * 10 {
			dst = append(dst, '0'+byte(rest/(scale/10)))
		}
		return dst
	}
	if 1e-6 <= size && size < 1e21 {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
	if n := len(dst); isFinite(f) && string(dst[n-4:n-1]) == "e-0" {
		return append(dst[:n-2], dst[n-1])
	}
	return dst
}

// appendISODate writes what Date.prototype.toISOString does.
func appendISODate(dst []byte, t time.Time) []byte {
	const afterYear = "-01-02T15:04:05.000Z"
	if year := t.Year(); year < 0 || year > 9999 {
		return t.AppendFormat(fmt.Appendf(dst, "%+07d", year), afterYear)
	}
	return t.AppendFormat(dst, "2006"+afterYear)
}
