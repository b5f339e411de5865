package value

import (
	"cmp"
	"encoding"
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A cycle can be made of pointers alone, which add no depth.
const maxPointersPerLevel = 8

func (e *encoder) reflected(v reflect.Value, info *typeInfo, depth int) *failure {
	if !info.plain {
		if done, f := e.special(v, info, depth); done {
			return f
		}
	}
	switch kind := info.kind; {
	case kind == reflect.String:
		return e.string(v.String())
	case isInt(kind):
		e.buf = appendInt(e.buf, v.Int())
	case kind == reflect.Float64:
		e.buf = appendFloat(e.buf, v.Float())
	case kind == reflect.Struct:
		return e.structure(v, info, depth)
	case kind == reflect.Bool:
		e.buf = appendBool(e.buf, v.Bool())
	case isUint(kind):
		e.buf = appendUint(e.buf, v.Uint())
	case kind == reflect.Float32:
		e.buf = appendFloat(e.buf, widen(v.Float()))
	case kind == reflect.Array:
		return e.sequence(v, info, depth)
	case kind != reflect.Slice && kind != reflect.Map && kind != reflect.Pointer && kind != reflect.Interface:
		return fail("a Go %s cannot cross to JavaScript", info.typ)
	case v.IsNil():
		return e.null()
	case kind == reflect.Slice:
		return e.sequence(v, info, depth)
	case kind == reflect.Map:
		return e.dictionary(v, info, depth)
	case kind == reflect.Pointer:
		return e.pointer(v, info, depth)
	default:
		return e.value(v.Interface(), depth)
	}
	return nil
}

// special writes a value whose type has a rule or a method of its own, and reports whether it did.
func (e *encoder) special(v reflect.Value, info *typeInfo, depth int) (bool, *failure) {
	switch info.typ {
	case timeType:
		t, _ := reflect.TypeAssert[time.Time](v)
		return true, e.time(t)
	case rawType:
		return true, e.rawMessage(v.Bytes(), depth)
	case numberType:
		return true, e.jsonNumber(cmp.Or(v.String(), "0"))
	case bigIntType:
		return true, e.jsonNumber(addressOf(v).Interface().(*big.Int).String())
	case argsType:
		return true, fail("JSONArgs must be the only argument of a call")
	}
	how := info.marshal
	if v.CanAddr() && info.marshalAddr != noMethod {
		v, how = v.Addr(), info.marshalAddr
	}
	switch {
	case how == jsonMethod:
		text, f := marshal(v, json.Marshaler.MarshalJSON)
		if f != nil {
			return true, f
		}
		return true, e.jsonText(text, depth)
	case how == textMethod:
		text, f := marshal(v, encoding.TextMarshaler.MarshalText)
		if f != nil {
			return true, f
		}
		return true, e.string(string(text))
	case info.bytes:
		return true, e.bytes(v.Bytes())
	}
	return false, nil
}

func marshal[M any](v reflect.Value, method func(M) ([]byte, error)) (text []byte, f *failure) {
	f = callMethod(v.Type(), func() (err error) {
		text, err = method(v.Interface().(M))
		return err
	})
	return text, f
}

// callMethod runs a method of a user's type, whose error or panic fails this value alone.
func callMethod(t reflect.Type, call func() error) (f *failure) {
	defer func() {
		if cause := recover(); cause != nil {
			f = fail("a method of %s panicked: %v", t, cause)
		}
	}()
	if err := call(); err != nil {
		return fail("%s: %v", t, err)
	}
	return nil
}

// widen returns the float64 with a float32's shortest digits, so that 0.1 arrives as 0.1, as it does through JSON.
func widen(f float64) float64 {
	if math.IsNaN(f) {
		return f
	}
	var digits [32]byte
	wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(digits[:0], f, 'g', -1, 32)), 64)
	return wide
}

func (e *encoder) pointer(v reflect.Value, info *typeInfo, depth int) *failure {
	if e.pointers++; e.pointers/maxPointersPerLevel > e.limits.MaxDepth {
		return e.endless()
	}
	f := e.reflected(v.Elem(), info.elem, depth)
	e.pointers--
	return f
}

func (e *encoder) sequence(v reflect.Value, info *typeInfo, depth int) *failure {
	n := v.Len()
	if f := e.enter(n, depth); f != nil {
		return f
	}
	e.buf = appendArrayHeader(e.buf, n)
	switch info.typ {
	case numberListType:
		numbers, _ := reflect.TypeAssert[[]float64](v)
		buf := slices.Grow(e.buf, min(n*maxNumberSize, e.limits.MaxBytes))
		for _, number := range numbers {
			buf = appendFloat(buf, number)
		}
		e.buf = buf
		return nil
	case intListType:
		numbers, _ := reflect.TypeAssert[[]int](v)
		buf := e.buf
		for _, number := range numbers {
			buf = appendInt(buf, int64(number))
		}
		e.buf = buf
		return nil
	}
	for i := range n {
		if f := e.reflected(v.Index(i), info.elem, depth+1); f != nil {
			return f.atIndex(i)
		}
	}
	return nil
}

func (e *encoder) structure(v reflect.Value, info *typeInfo, depth int) *failure {
	if f := e.enter(0, depth); f != nil {
		return f
	}
	if info.mayOmit {
		return e.partialStructure(v, info, depth)
	}
	named := e.beginObject(info.shape, len(info.fields))
	for i := range info.fields {
		field := &info.fields[i]
		if f := e.field(v.Field(field.index[0]), field, named, depth); f != nil {
			return f
		}
	}
	return nil
}

// partialStructure writes a struct that may leave fields out.
func (e *encoder) partialStructure(v reflect.Value, info *typeInfo, depth int) *failure {
	type member struct {
		field *field
		value reflect.Value
	}
	members := make([]member, 0, 16)
	start := len(e.keys)
	for i := range info.fields {
		if value, ok := info.fields[i].in(v); ok {
			members = append(members, member{&info.fields[i], value})
			e.keys = append(e.keys, info.fields[i].name)
		}
	}
	s := info.shape
	if len(members) < len(info.fields) {
		s = e.shapes.find(e.keys[start:])
	}
	e.popKeys(start)
	named := e.beginObject(s, len(members))
	for _, m := range members {
		if f := e.field(m.value, m.field, named, depth); f != nil {
			return f
		}
	}
	return nil
}

func (e *encoder) field(v reflect.Value, field *field, named bool, depth int) *failure {
	f := e.key(field.name, named)
	if f == nil && field.quoted {
		f = e.quoted(v)
	} else if f == nil {
		f = e.reflected(v, field.info, depth+1)
	}
	if f != nil {
		return f.atKey(field.name)
	}
	return nil
}

// quoted writes a field with the ",string" option.
func (e *encoder) quoted(v reflect.Value) *failure {
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return e.null()
	}
	text, err := json.Marshal(v.Interface())
	if err != nil {
		return fail("%v", err)
	}
	return e.string(string(text))
}

func (e *encoder) dictionary(v reflect.Value, info *typeInfo, depth int) *failure {
	if info.typ == anyMapType || info.typ == textMapType || info.typ == numberMapType {
		return e.value(v.Interface(), depth)
	}
	if f := e.enter(v.Len(), depth); f != nil {
		return f
	}
	type member struct {
		key   string
		value reflect.Value
	}
	members := make([]member, 0, v.Len())
	key := reflect.New(info.key.typ).Elem()
	for entry := v.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		text, f := keyText(key, info.key)
		if f != nil {
			return f
		}
		members = append(members, member{text, entry.Value()})
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
	start := len(e.keys)
	for _, m := range members {
		e.keys = append(e.keys, m.key)
	}
	named := e.beginObject(e.shapes.find(e.keys[start:]), len(members))
	e.popKeys(start)
	for _, m := range members {
		if f := e.key(m.key, named); f != nil {
			return f
		}
		if f := e.reflected(m.value, info.elem, depth+1); f != nil {
			return f.atKey(m.key)
		}
	}
	return nil
}

func keyText(key reflect.Value, info *typeInfo) (string, *failure) {
	switch {
	case info.kind == reflect.String:
		return key.String(), nil
	case info.typ.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		if info.kind == reflect.Pointer && key.IsNil() {
			return "", nil
		}
		text, f := marshal(key, encoding.TextMarshaler.MarshalText)
		return string(text), f
	case isInt(info.kind):
		return strconv.FormatInt(key.Int(), 10), nil
	case isUint(info.kind):
		return strconv.FormatUint(key.Uint(), 10), nil
	}
	return "", fail("a Go %s cannot be the key of an object", info.typ)
}
