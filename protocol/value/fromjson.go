package value

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strconv"
)

// JSON text between these lengths is left for the worker to parse. Converting a shorter one here is quicker than the
// worker's two native calls. For a longer one, JSON.parse needs several times its size in memory that V8 does not
// collect garbage to find.
const (
	minPassedJSON = 48
	maxPassedJSON = 4 << 20
)

func (e *encoder) jsonArgs(list JSONArgs, depth int) *failure {
	if !bytes.HasPrefix(bytes.TrimSpace(list), []byte("[")) {
		return fail("the arguments must be a JSON array")
	}
	return e.jsonText(list, depth)
}

func (e *encoder) rawMessage(text json.RawMessage, depth int) *failure {
	if text == nil {
		return e.null()
	}
	return e.jsonText(text, depth)
}

func (e *encoder) jsonNumber(text string) *failure {
	if first := text[0]; first != '-' && !isDigit(first) {
		return fail("%q is not a number", text)
	}
	return e.jsonText([]byte(text), 0)
}

// jsonText checks JSON text and passes it on for the worker's JSON.parse. It converts the text instead if that would
// round an integer.
func (e *encoder) jsonText(text []byte, depth int) *failure {
	if f := e.room(len(text)); f != nil {
		return f
	}
	if e.forWorker && minPassedJSON <= len(text) && len(text) <= maxPassedJSON {
		check := jsonScanner{text: text, limits: e.limits}
		if f := check.document(depth); f != nil {
			return f
		}
		if !check.sawBigInt {
			e.buf = appendExtension(e.buf, extJSON, text)
			return nil
		}
	}
	convert := jsonScanner{text: text, limits: e.limits, converting: true, out: slices.Grow(e.buf, len(text))}
	f := convert.document(depth)
	if e.forWorker { // the limit applies to the text that the caller gave, whichever way it crosses
		e.end += len(convert.out) - len(e.buf) - len(text)
	}
	e.buf = convert.out
	return f
}

// jsonScanner checks JSON, and converts it if asked. Unlike json.Valid it knows the path, the depth and whether there
// is a large integer, and it is several times faster.
type jsonScanner struct {
	text       []byte
	pos        int
	limits     Limits
	sawBigInt  bool
	converting bool
	out        []byte
}

func (s *jsonScanner) document(depth int) *failure {
	if f := s.value(depth); f != nil {
		return f
	}
	if s.peek(); s.pos < len(s.text) {
		return s.invalid()
	}
	return nil
}

// invalid leaves the wording to encoding/json.
func (s *jsonScanner) invalid() *failure {
	return fail("invalid JSON at byte %d: %v", s.pos, json.Unmarshal(s.text, &struct{}{}))
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *jsonScanner) peek() byte {
	for ; s.pos < len(s.text); s.pos++ {
		if c := s.text[s.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *jsonScanner) value(depth int) *failure {
	switch s.peek() {
	case '"':
		return s.string()
	case '{':
		return s.container('}', codeMap32, depth)
	case '[':
		return s.container(']', codeArray32, depth)
	case 't':
		return s.literal("true", codeTrue)
	case 'f':
		return s.literal("false", codeFalse)
	case 'n':
		return s.literal("null", codeNil)
	}
	return s.number()
}

func (s *jsonScanner) literal(word string, code byte) *failure {
	if !bytes.HasPrefix(s.text[s.pos:], []byte(word)) {
		return s.invalid()
	}
	s.pos += len(word)
	if s.converting {
		s.out = append(s.out, code)
	}
	return nil
}

func (s *jsonScanner) container(closer, code byte, depth int) *failure {
	if depth >= s.limits.MaxDepth {
		return tooDeep(s.limits)
	}
	s.pos++
	header := len(s.out)
	if s.converting {
		s.out = append(s.out, code, 0, 0, 0, 0)
	}
	count := 0
	for next := s.peek(); next != closer; next = s.peek() {
		if count > 0 {
			if next != ',' {
				return s.invalid()
			}
			s.pos++
		}
		if closer == ']' && !s.converting {
			count += s.skipShortNumbers()
		}
		if closer == '}' {
			if f := s.member(depth + 1); f != nil {
				return f
			}
		} else if f := s.value(depth + 1); f != nil {
			return f.atIndex(count)
		}
		count++
	}
	s.pos++
	if s.converting {
		binary.BigEndian.PutUint32(s.out[header+1:], uint32(count))
	}
	return nil
}

// skipShortNumbers passes over elements such as "12," and "-0.5," in one tight loop, and returns how many. Anything
// else, valid or not, is left for value.
func (s *jsonScanner) skipShortNumbers() (count int) {
	const maxLength = 15 // too short for a BigInt
	text, next := s.text, s.pos
	for {
		i := next
		if i < len(text) && text[i] == '-' {
			i++
		}
		first := i
		i = digitsEnd(text, i)
		if i == first || text[first] == '0' && i > first+1 {
			break
		}
		if i+1 < len(text) && text[i] == '.' && isDigit(text[i+1]) {
			i = digitsEnd(text, i+2)
		}
		if i >= len(text) || text[i] != ',' || i-first > maxLength {
			break
		}
		next = i + 1
		count++
	}
	s.pos = next
	return count
}

func (s *jsonScanner) member(depth int) *failure {
	if s.peek() != '"' {
		return s.invalid()
	}
	start := s.pos
	if f := s.string(); f != nil {
		return f
	}
	end := s.pos
	if s.peek() != ':' {
		return s.invalid()
	}
	s.pos++
	if f := s.value(depth); f != nil {
		return f.atKey(unquote(s.text[start:end]))
	}
	return nil
}

func (s *jsonScanner) string() *failure {
	text, start, escaped := s.text, s.pos, false
	i := start + 1
	for {
		i += plainLength(text[i:])
		if i < len(text) && text[i] == '"' {
			break
		}
		size := escapeSize(text[i:])
		if size == 0 {
			s.pos = i
			return s.invalid()
		}
		i, escaped = i+size, true
	}
	s.pos = i + 1
	if s.converting && escaped {
		s.out = appendString(s.out, unquote(text[start:i+1]))
	} else if s.converting {
		s.out = appendString(s.out, text[start+1:i])
	}
	return nil
}

// escapeSize returns the length of the escape that text starts with, or 0 if it is not one.
func escapeSize(text []byte) int {
	if len(text) < 2 || text[0] != '\\' {
		return 0
	}
	switch text[1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2
	case 'u':
		if len(text) >= 6 && isHex(text[2]) && isHex(text[3]) && isHex(text[4]) && isHex(text[5]) {
			return 6
		}
	}
	return 0
}

func unquote(checked []byte) (text string) {
	_ = json.Unmarshal(checked, &text) // it is a valid JSON string
	return text
}

func (s *jsonScanner) number() *failure {
	start := s.pos
	s.skip('-')
	if !s.skip('0') && !s.digits() {
		return s.invalid()
	}
	wholeEnd := s.pos
	if s.skip('.') && !s.digits() {
		return s.invalid()
	}
	if s.skip('e') || s.skip('E') {
		_ = s.skip('+') || s.skip('-')
		if !s.digits() {
			return s.invalid()
		}
	}
	text := s.text[start:s.pos]
	if s.pos == wholeEnd && isBigInt(text) {
		return s.bigInt(text)
	}
	if s.converting {
		f, _ := strconv.ParseFloat(string(text), 64) // out of range is an infinity, as in JSON.parse
		s.out = appendFloat(s.out, f)
	}
	return nil
}

func (s *jsonScanner) bigInt(text []byte) *failure {
	if len(magnitude(text)) > maxBigIntDigits {
		return fail("too large: the limit for an integer is %d digits", maxBigIntDigits)
	}
	s.sawBigInt = true
	if !s.converting {
		return nil
	}
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		s.out = appendInt(s.out, n)
	} else {
		s.out = appendExtension(s.out, extBigInt, text)
	}
	return nil
}

func (s *jsonScanner) skip(c byte) bool {
	if s.pos < len(s.text) && s.text[s.pos] == c {
		s.pos++
		return true
	}
	return false
}

func (s *jsonScanner) digits() bool {
	start := s.pos
	s.pos = digitsEnd(s.text, start)
	return s.pos > start
}

func digitsEnd(text []byte, i int) int {
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return i
}

func isBigInt(integer []byte) bool {
	const limit = "9007199254740992" // maxExactInteger
	if len(integer) < len(limit) {
		return false
	}
	digits := magnitude(integer)
	return len(digits) > len(limit) || len(digits) == len(limit) && string(digits) > limit
}

func magnitude(integer []byte) []byte { return bytes.TrimPrefix(integer, []byte("-")) }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isHex(c byte) bool   { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
