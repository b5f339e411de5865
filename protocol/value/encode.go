package value

import (
	"encoding/json"
	"reflect"
	"slices"
	"sync"
	"time"
)

// An argument list is not itself a level of nesting.
const listDepth = -1

// AppendArgs appends an argument list, as one value that any worker can read. On failure it returns dst as it was
// and an *Error.
func AppendArgs(dst []byte, args []any, l Limits) ([]byte, error) {
	e := newEncoder(dst, l, true)
	if len(args) == 1 {
		if list, ok := args[0].(JSONArgs); ok {
			return e.finish(dst, "args", e.jsonArgs(list, listDepth))
		}
	}
	return e.finish(dst, "args", e.list(args, listDepth))
}

// Append appends one value, which a worker or Decode can read. On failure it returns dst as it was and an *Error.
func Append(dst []byte, v any, l Limits) ([]byte, error) {
	e := newEncoder(dst, l, false)
	return e.finish(dst, "$", e.value(v, 0))
}

type encoder struct {
	buf       []byte
	end       int // the length that buf must not pass
	limits    Limits
	forWorker bool // Decode will not read this, so shapes and JSON text may be used
	pointers  int  // followed on the way to the current value
	shapes    shapeTable

	keys []string // a stack of those of the objects being written
}

var encoders = sync.Pool{New: func() any {
	return &encoder{shapes: shapeTable{known: map[string]*shape{}, sent: map[*shape]byte{}}}
}}

func newEncoder(dst []byte, l Limits, forWorker bool) *encoder {
	e := encoders.Get().(*encoder)
	e.buf, e.limits, e.forWorker = dst, l.orDefaults(), forWorker
	e.end = len(dst) + e.limits.MaxBytes
	return e
}

func (e *encoder) finish(dst []byte, root string, f *failure) ([]byte, error) {
	if f == nil {
		f = e.room(0)
	}
	if f != nil {
		return dst, f.from(root) // e stopped half-way, so it is not reused
	}
	dst, e.buf = e.buf, nil
	e.shapes.endList()
	encoders.Put(e)
	return dst, nil
}

// room checks that n more bytes are within the limit.
func (e *encoder) room(n int) *failure {
	if n > e.end-len(e.buf) {
		return tooLarge(e.limits)
	}
	return nil
}

// enter checks the limits for an array or object of n members.
func (e *encoder) enter(n, depth int) *failure {
	if depth >= e.limits.MaxDepth {
		return e.endless()
	}
	descend(depth)
	if f := e.room(n); f != nil {
		return f
	}
	// append grows a large slice by a quarter at a time, which would copy a large value many times over.
	const large = 16 << 10
	if len(e.buf) > large && cap(e.buf)-len(e.buf) < len(e.buf)/8 {
		e.buf = slices.Grow(e.buf, len(e.buf))
	}
	return nil
}

func (e *encoder) endless() *failure {
	return fail("a cycle, or %s", tooDeep(e.limits).reason)
}

// value writes the commonest types without reflection.
func (e *encoder) value(v any, depth int) *failure {
	switch v := v.(type) {
	case nil:
		return e.null()
	case string:
		return e.string(v)
	case float64:
		e.buf = appendFloat(e.buf, v)
	case int:
		e.buf = appendInt(e.buf, int64(v))
	case int64:
		e.buf = appendInt(e.buf, v)
	case bool:
		e.buf = appendBool(e.buf, v)
	case map[string]any:
		return writeMap(e, v, depth, (*encoder).value)
	case []any:
		if v == nil {
			return e.null()
		}
		return e.list(v, depth)
	case []byte:
		return e.bytes(v)
	case map[string]string:
		return writeMap(e, v, depth, (*encoder).text)
	case map[string]float64:
		return writeMap(e, v, depth, (*encoder).number)
	case json.RawMessage:
		return e.rawMessage(v, depth)
	default:
		reflected := reflect.ValueOf(v)
		return e.reflected(reflected, infoOf(reflected.Type()), depth)
	}
	return nil
}

func (e *encoder) null() *failure {
	e.buf = append(e.buf, codeNil)
	return nil
}

func (e *encoder) string(s string) *failure {
	if f := e.room(len(s)); f != nil {
		return f
	}
	e.buf = appendString(e.buf, s)
	return nil
}

func (e *encoder) bytes(b []byte) *failure {
	if b == nil {
		return e.null()
	}
	if f := e.room(len(b)); f != nil {
		return f
	}
	e.buf = append(appendLength(e.buf, codeBin16, len(b)), b...)
	return nil
}

func (e *encoder) time(t time.Time) *failure {
	if seconds := t.Unix(); seconds < -maxDateSeconds || seconds >= maxDateSeconds {
		return fail("the year %d is beyond the range of a Date", t.Year())
	}
	e.buf = appendTime(e.buf, t)
	return nil
}

func (e *encoder) list(items []any, depth int) *failure {
	if f := e.enter(len(items), depth); f != nil {
		return f
	}
	e.buf = appendArrayHeader(e.buf, len(items))
	for i, item := range items {
		if f := e.value(item, depth+1); f != nil {
			return f.atIndex(i)
		}
	}
	return nil
}

func (e *encoder) text(s string, _ int) *failure { return e.string(s) }

func (e *encoder) number(f float64, _ int) *failure {
	e.buf = appendFloat(e.buf, f)
	return nil
}

// writeMap writes one of the commonest kinds of map.
func writeMap[V any](e *encoder, m map[string]V, depth int, write func(*encoder, V, int) *failure) *failure {
	if m == nil {
		return e.null()
	}
	if f := e.enter(len(m), depth); f != nil {
		return f
	}
	// Most maps' values fit on the stack, where storing them costs the garbage collector nothing.
	values := make([]V, 8)
	if len(m) > len(values) {
		values = make([]V, len(m))
	}
	start := len(e.keys)
	s, keys := sortMembers(e, m, values)
	named := e.beginObject(s, len(keys))
	for i, key := range keys {
		if f := e.key(key, named); f != nil {
			return f
		}
		if f := write(e, values[i], depth+1); f != nil {
			return f.atKey(key)
		}
	}
	e.popKeys(start)
	return nil
}

func (e *encoder) key(key string, named bool) *failure {
	if named {
		return nil
	}
	return e.string(key)
}

// sortMembers stores m's values in order of key, and returns the keys and their shape, if they have one.
func sortMembers[V any](e *encoder, m map[string]V, values []V) (*shape, []string) {
	for _, guess := range &e.shapes.recent[len(m)%recentSlots] {
		if guess != nil && len(guess.keys) == len(m) && lookUp(m, guess.keys, values) {
			return guess, guess.keys
		}
	}
	start := len(e.keys)
	for key := range m {
		e.keys = append(e.keys, key)
	}
	keys := e.keys[start:]
	slices.Sort(keys)
	lookUp(m, keys, values)
	s := e.shapes.find(keys)
	if s != nil {
		e.shapes.remember(s)
	}
	return s, keys
}

// lookUp stores the value of each key, and reports whether m has them all.
func lookUp[V any](m map[string]V, keys []string, values []V) (found bool) {
	for i, key := range keys {
		if values[i], found = m[key]; !found {
			return false
		}
	}
	return true
}

// popKeys cuts the stack to n keys, and drops its hold on the others.
func (e *encoder) popKeys(n int) {
	if n < len(e.keys) {
		clear(e.keys[n:])
		e.keys = e.keys[:n]
	}
}
