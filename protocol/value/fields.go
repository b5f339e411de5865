package value

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// field is a struct field that encoding/json would see.
type field struct {
	name   string
	index  []int // its path through embedded structs
	typ    reflect.Type
	info   *typeInfo
	tagged bool

	omitEmpty, quoted bool
	omitZero          func(reflect.Value) bool // nil without the option
}

func (seen describer) describeFields(info *typeInfo) {
	info.fields = visibleFields(info.typ)
	info.byName, info.byFold = map[string]*field{}, map[string]*field{}
	names := make([]string, len(info.fields))
	for i := range slices.Backward(info.fields) { // backward, so that the first of two names that fold alike wins
		f := &info.fields[i]
		f.info = seen.describe(f.typ)
		f.quoted = f.quoted && quotable(f.info)
		names[i] = f.name
		info.byName[f.name], info.byFold[string(appendFolded(nil, []byte(f.name)))] = f, f
		info.mayOmit = info.mayOmit || f.omitEmpty || f.omitZero != nil || len(f.index) > 1
	}
	info.shape = newShape(names)
}

// quotable reports whether the ",string" option applies to a type.
func quotable(info *typeInfo) bool {
	if info.kind == reflect.Pointer && info.elem != nil {
		info = info.elem
	}
	k := info.kind
	return info.marshalAddr == noMethod && (k == reflect.Bool || k == reflect.String || isInt(k) || isUint(k) || isFloat(k))
}

// visibleFields applies encoding/json's rule for a name used twice: the shallowest field wins, then the tagged one,
// and a tie hides them all.
func visibleFields(t reflect.Type) []field {
	all := candidates(t, nil, nil)
	rank := func(f field) int {
		if f.tagged {
			return 2 * len(f.index)
		}
		return 2*len(f.index) + 1
	}
	var visible []field
	for _, f := range all {
		hides := func(rival field) bool {
			return rival.name == f.name && rank(rival) <= rank(f) && !slices.Equal(rival.index, f.index)
		}
		if !slices.ContainsFunc(all, hides) {
			visible = append(visible, f)
		}
	}
	return visible
}

var validTagName = regexp.MustCompile(`^[\pL\p{Nd}!#$%&()*+\-./:;<=>?@\[\]^_{|}~ ]+$`)

// candidates lists the fields of t and of the structs it embeds, in order of declaration.
func candidates(t reflect.Type, index []int, outer []reflect.Type) []field {
	if slices.Contains(outer, t) {
		return nil
	}
	var found []field
	for declared := range t.Fields() {
		target := declared.Type
		if target.Kind() == reflect.Pointer {
			target = target.Elem()
		}
		embedded := declared.Anonymous && target.Kind() == reflect.Struct
		tag := declared.Tag.Get("json")
		if tag == "-" || !declared.IsExported() && !embedded {
			continue
		}
		parts := strings.Split(tag, ",")
		f := field{
			name:      declared.Name,
			index:     slices.Concat(index, declared.Index),
			typ:       declared.Type,
			tagged:    validTagName.MatchString(parts[0]),
			omitEmpty: slices.Contains(parts[1:], "omitempty"),
			quoted:    slices.Contains(parts[1:], "string"),
		}
		if slices.Contains(parts[1:], "omitzero") {
			f.omitZero = zeroTest(f.typ)
		}
		if f.tagged {
			f.name = parts[0]
		} else if embedded {
			found = append(found, candidates(target, f.index, append(outer, t))...)
			continue
		}
		found = append(found, f)
	}
	return found
}

// appendFolded writes the same bytes for any two names that strings.EqualFold finds equal.
func appendFolded(dst, name []byte) []byte {
	for _, r := range string(name) {
		if 'a' <= r && r <= 'z' {
			r -= 'a' - 'A'
		} else if r >= utf8.RuneSelf {
			// SimpleFold goes up through the forms of a letter, then wraps round to the lowest.
			for unicode.SimpleFold(r) > r {
				r = unicode.SimpleFold(r)
			}
			r = unicode.SimpleFold(r)
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

// in returns the field's value, or false if it is to be left out.
func (f *field) in(parent reflect.Value) (reflect.Value, bool) {
	v, err := parent.FieldByIndexErr(f.index)
	if err != nil { // behind a nil embedded pointer
		return v, false
	}
	omitted := f.omitEmpty && isEmpty(v) || f.omitZero != nil && f.omitZero(v)
	return v, !omitted
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Array, reflect.Map, reflect.Slice, reflect.String:
		return v.Len() == 0
	case reflect.Struct, reflect.Func, reflect.Chan:
		return false
	}
	return v.IsZero()
}

type zeroer interface{ IsZero() bool }

// zeroTest returns how omitzero judges a type: by its IsZero method, if it has one.
func zeroTest(t reflect.Type) func(reflect.Value) bool {
	switch zeroerType := reflect.TypeFor[zeroer](); {
	case t.Implements(zeroerType):
		return func(v reflect.Value) bool {
			if v.Kind() == reflect.Interface {
				v = v.Elem()
			}
			return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() || v.Interface().(zeroer).IsZero()
		}
	case reflect.PointerTo(t).Implements(zeroerType):
		return func(v reflect.Value) bool { return addressOf(v).Interface().(zeroer).IsZero() }
	}
	return reflect.Value.IsZero
}

// addressOf returns a pointer to v, or to a copy if v has no address.
func addressOf(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v.Addr()
	}
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	return p
}
