package value

import (
	"encoding"
	"encoding/json"
	"reflect"
)

// sequence fills a slice or an array with d.count elements, each of which starts with the token that next returns.
func (d *decoder) sequence(v reflect.Value, info *typeInfo, depth int, next func() token) *failure {
	if f := d.enter(depth, int(info.elem.typ.Size())); f != nil {
		return f
	}
	n := d.count
	switch {
	case info.kind == reflect.Array && n > v.Len():
		return d.mismatch(arrayToken, info)
	case info.kind == reflect.Array:
		v.SetZero()
	case n == 0:
		v.Set(reflect.MakeSlice(info.typ, 0, 0))
	default:
		v.Grow(max(0, n-v.Len()))
		v.SetLen(n)
	}
	var numbers []float64
	var ints []int
	switch info.typ {
	case numberListType:
		numbers, _ = reflect.TypeAssert[[]float64](v)
	case intListType:
		ints, _ = reflect.TypeAssert[[]int](v)
	}
	for i := range n {
		if t := next(); t == numberToken && numbers != nil {
			numbers[i] = d.number
		} else if t == numberToken && ints != nil && float64(int32(d.number)) == d.number {
			ints[i] = int(d.number)
		} else if f := d.reflected(t, v.Index(i), info.elem, depth+1); f != nil {
			return f.atIndex(i)
		}
	}
	return nil
}

// byteSequence decodes a Uint8Array as the array of numbers that it also is.
func (d *decoder) byteSequence(v reflect.Value, info *typeInfo, depth int) *failure {
	rest := d.payload()
	d.count = len(rest)
	return d.sequence(v, info, depth, func() token {
		d.number, rest = float64(rest[0]), rest[1:]
		return numberToken
	})
}

func (d *decoder) structure(v reflect.Value, info *typeInfo, depth int) *failure {
	if f := d.enter(depth, 0); f != nil {
		return f
	}
	for i := range d.count {
		if f := d.key(); f != nil {
			return f
		}
		key := d.payload()
		var f *failure
		if field := info.fieldNamed(key, i); field != nil {
			f = d.field(v, field, depth+1)
		} else {
			f = d.skip(d.next(), depth+1)
		}
		if f != nil {
			return f.atKey(string(key))
		}
	}
	return nil
}

// fieldNamed finds the field for an object's member. Members tend to come in the order of the fields.
func (info *typeInfo) fieldNamed(key []byte, position int) *field {
	if position < len(info.fields) && info.fields[position].name == string(key) {
		return &info.fields[position]
	}
	if f := info.byName[string(key)]; f != nil {
		return f
	}
	var folded [64]byte
	return info.byFold[string(appendFolded(folded[:0], key))]
}

func (d *decoder) field(v reflect.Value, field *field, depth int) *failure {
	for _, i := range field.index {
		if v.Kind() == reflect.Pointer {
			if f := d.fillPointer(v, v.Type().Elem()); f != nil {
				return f
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	t := d.next()
	switch {
	case !v.CanSet() && t == nullToken: // an unexported embedded struct with a tag
		return nil
	case !field.quoted || t == nullToken || t == badToken:
		return d.reflected(t, v, field.info, depth)
	case t != stringToken:
		return fail(`a field with the ",string" option takes only a string`)
	}
	if err := json.Unmarshal(d.payload(), v.Addr().Interface()); err != nil {
		return fail("%v", err)
	}
	return nil
}

func (d *decoder) dictionary(v reflect.Value, info *typeInfo, depth int) *failure {
	if info.typ == anyMapType && v.IsNil() {
		m, f := d.object(depth)
		v.Set(reflect.ValueOf(m))
		return f
	}
	if f := d.enterMap(depth, int(info.key.typ.Size()+info.elem.typ.Size())); f != nil {
		return f
	}
	if v.IsNil() {
		v.Set(reflect.MakeMapWithSize(info.typ, d.count))
	}
	switch info.typ {
	case textMapType:
		return fillMap(d, v, info, depth, stringToken, d.text)
	case numberMapType:
		return fillMap(d, v, info, depth, numberToken, func() float64 { return d.number })
	}
	key, elem := reflect.New(info.key.typ).Elem(), reflect.New(info.elem.typ).Elem()
	for range d.count {
		if f := d.key(); f != nil {
			return f
		}
		name := d.text()
		elem.SetZero()
		f := d.setKey(key, info.key, name)
		if f == nil {
			f = d.reflected(d.next(), elem, info.elem, depth+1)
		}
		if f != nil {
			return f.atKey(name)
		}
		v.SetMapIndex(key, elem)
	}
	return nil
}

// fillMap needs no reflection for the members that start with the usual token.
func fillMap[V any](d *decoder, v reflect.Value, info *typeInfo, depth int, usual token, read func() V) *failure {
	m := v.Interface().(map[string]V)
	for range d.count {
		if f := d.key(); f != nil {
			return f
		}
		name := d.text()
		t := d.next()
		if t == usual {
			m[name] = read()
			continue
		}
		var other V
		if f := d.reflected(t, reflect.ValueOf(&other).Elem(), info.elem, depth+1); f != nil {
			return f.atKey(name)
		}
		m[name] = other
	}
	return nil
}

func (d *decoder) setKey(key reflect.Value, info *typeInfo, name string) *failure {
	switch {
	case info.unmarshal != noMethod && key.Addr().Type().Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		key.SetZero()
		return d.reflected(stringToken, key, info, 0)
	case info.kind == reflect.String:
		key.SetString(name)
	case !setInteger(key, info, name):
		return fail("the key does not fit %s", info.typ)
	}
	return nil
}
