package value

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/denopool/denopool/internal/jsonnumber"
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
		return jsonnumber.Append(dst, r.number), nil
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
		if number, ok := r.nextNumber(); ok {
			dst = jsonnumber.Append(dst, number)
		} else if dst, f = r.appendJSON(dst, r.next(), depth+1); f != nil {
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
	// Most keys and values are a few ASCII letters, for which any call costs more than this loop.
	const short = 24
	if len(text) <= short {
		n, room := 0, dst[len(dst):len(dst)+len(text)]
		for ; n < len(text) && isPlainASCII[text[n]]; n++ {
			room[n] = text[n]
		}
		if n == len(text) {
			return append(dst[:len(dst)+n], '"')
		}
	}
	if !utf8.Valid(text) {
		text = []byte(wellFormed(string(text)))
	}
	for {
		n := plainLength(text)
		if dst = append(dst, text[:n]...); n == len(text) {
			return append(dst, '"')
		}
		dst, text = append(dst, escapes[text[n]]...), text[n+1:]
	}
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

// appendISODate writes what Date.prototype.toISOString does.
func appendISODate(dst []byte, t time.Time) []byte {
	const afterYear = "-01-02T15:04:05.000Z"
	if year := t.Year(); year < 0 || year > 9999 {
		return t.AppendFormat(fmt.Appendf(dst, "%+07d", year), afterYear)
	}
	return t.AppendFormat(dst, "2006"+afterYear)
}
