package value

import (
	"bytes"
	"encoding"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"time"

	"github.com/denopool/denopool/internal/jsonnumber"
)

// reflected decodes the value that starts with t into v, which is addressable.
func (d *decoder) reflected(t token, v reflect.Value, info *typeInfo, depth int) *failure {
	if !info.plain && t != badToken {
		if done, f := d.special(t, v, info, depth); done {
			return f
		}
	}
	switch kind := info.kind; {
	case t == stringToken && kind == reflect.String:
		v.SetString(d.text())
	case t == numberToken && kind != reflect.Pointer && kind != reflect.Interface:
		return d.setNumber(v, info)
	case t == objectToken && kind == reflect.Struct:
		return d.structure(v, info, depth)
	case t == boolToken && kind == reflect.Bool:
		v.SetBool(d.number != 0)
	case t == nullToken:
		if kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Map || kind == reflect.Slice {
			v.SetZero()
		}
	case kind == reflect.Pointer:
		if f := d.fillPointer(v, info.elem.typ); f != nil {
			return f
		}
		return d.reflected(t, v.Elem(), info.elem, depth)
	case kind == reflect.Interface && info.typ.NumMethod() == 0:
		return d.setInterface(t, v, depth)
	case t == objectToken && kind == reflect.Map:
		return d.dictionary(v, info, depth)
	case t == arrayToken && (kind == reflect.Slice || kind == reflect.Array):
		return d.sequence(v, info, depth, d.next)
	case t == bytesToken && (kind == reflect.Slice || kind == reflect.Array):
		return d.byteSequence(v, info, depth)
	case t == bigIntToken:
		return d.setBigInt(v, info)
	case kind == reflect.String && isText(t):
		v.SetString(string(d.textOf(t)))
	default:
		return d.mismatch(t, info)
	}
	return nil
}

// special decodes into a type that has a rule or a method of its own, and reports whether it did.
func (d *decoder) special(t token, v reflect.Value, info *typeInfo, depth int) (bool, *failure) {
	switch {
	case info.typ == timeType && t == dateToken:
		*v.Addr().Interface().(*time.Time) = d.date()
	case info.typ == rawType:
		text, f := d.appendJSON(nil, t, depth)
		v.SetBytes(text)
		return true, f
	case info.unmarshal == jsonMethod:
		text, f := d.appendJSON(nil, t, depth)
		if f != nil {
			return true, f
		}
		return true, unmarshal(v, json.Unmarshaler.UnmarshalJSON, text)
	case t == nullToken:
		return false, nil
	case info.unmarshal == textMethod && isText(t):
		return true, unmarshal(v, encoding.TextUnmarshaler.UnmarshalText, d.textOf(t))
	case info.unmarshal == textMethod:
		return true, d.mismatch(t, info)
	case info.typ == numberType:
		return true, d.setJSONNumber(t, v, info)
	case info.bytes && t == bytesToken:
		v.SetBytes(bytes.Clone(d.payload()))
	case info.bytes && t == stringToken:
		decoded, err := base64.StdEncoding.AppendDecode([]byte{}, d.payload())
		if err != nil {
			return true, fail("a string fits %s only as base64: %v", info.typ, err)
		}
		v.SetBytes(decoded)
	default:
		return false, nil
	}
	return true, nil
}

func unmarshal[U any](v reflect.Value, method func(U, []byte) error, text []byte) *failure {
	return callMethod(v.Type(), func() error { return method(v.Addr().Interface().(U), text) })
}

// isText reports whether a token is a string in JSON.
func isText(t token) bool { return t == stringToken || t == dateToken || t == bytesToken }

func (d *decoder) textOf(t token) []byte {
	switch t {
	case dateToken:
		return appendISODate(nil, d.date())
	case bytesToken:
		return base64.StdEncoding.AppendEncode(nil, d.payload())
	}
	return bytes.Clone(d.payload())
}

func (d *decoder) mismatch(t token, info *typeInfo) *failure {
	var what string
	switch t {
	case badToken:
		return d.malformed()
	case boolToken:
		what = strconv.FormatBool(d.number != 0)
	case numberToken:
		if what = fmt.Sprint("the number ", d.number); isFinite(d.number) {
			what = "the number " + string(jsonnumber.Append(nil, d.number))
		}
	case bigIntToken:
		what = "the BigInt " + clip(string(d.appendDigits(nil)), maxKeyRunes)
	case arrayToken:
		what = fmt.Sprintf("an array of length %d", d.count)
	default:
		what = map[token]string{stringToken: "a string", bytesToken: "a Uint8Array", dateToken: "a Date", objectToken: "an object"}[t]
	}
	return fail("%s does not fit %s", what, info.typ)
}

func (d *decoder) setNumber(v reflect.Value, info *typeInfo) *failure {
	switch n, kind := d.number, info.kind; {
	case kind == reflect.Float64, kind == reflect.Float32 && math.IsInf(float64(float32(n)), 0) == math.IsInf(n, 0):
		v.SetFloat(n)
	case isInt(kind) && -(1<<63) <= n && n < 1<<63 && float64(int64(n)) == n && !v.OverflowInt(int64(n)):
		v.SetInt(int64(n))
	case isUint(kind) && 0 <= n && n < 1<<64 && float64(uint64(n)) == n && !v.OverflowUint(uint64(n)):
		v.SetUint(uint64(n))
	default:
		return d.mismatch(numberToken, info)
	}
	return nil
}

func (d *decoder) setBigInt(v reflect.Value, info *typeInfo) *failure {
	digits := string(d.appendDigits(make([]byte, 0, 24)))
	if isFloat(info.kind) {
		f, err := strconv.ParseFloat(digits, info.typ.Bits())
		if err == nil && big.NewFloat(f).Text('f', 0) == digits {
			v.SetFloat(f)
			return nil
		}
	} else if setInteger(v, info, digits) {
		return nil
	}
	return d.mismatch(bigIntToken, info)
}

// setInteger reports whether v is an integer that can hold digits, and sets it if so.
func setInteger(v reflect.Value, info *typeInfo, digits string) bool {
	if isInt(info.kind) {
		if n, err := strconv.ParseInt(digits, 10, info.typ.Bits()); err == nil {
			v.SetInt(n)
			return true
		}
	} else if isUint(info.kind) {
		if n, err := strconv.ParseUint(digits, 10, info.typ.Bits()); err == nil {
			v.SetUint(n)
			return true
		}
	}
	return false
}

func (d *decoder) setJSONNumber(t token, v reflect.Value, info *typeInfo) *failure {
	if t == bigIntToken || t == stringToken || t == numberToken && isFinite(d.number) {
		text, _ := d.appendJSON(nil, t, 0)
		if json.Unmarshal(text, v.Addr().Interface()) == nil {
			return nil
		}
	}
	return d.mismatch(t, info)
}

func (d *decoder) fillPointer(v reflect.Value, elem reflect.Type) *failure {
	if !v.IsNil() {
		return nil
	}
	if !v.CanSet() {
		return fail("cannot set an embedded pointer to the unexported %s", elem)
	}
	if f := d.allocate(1, int(elem.Size())); f != nil {
		return f
	}
	v.Set(reflect.New(elem))
	return nil
}

func (d *decoder) setInterface(t token, v reflect.Value, depth int) *failure {
	// As in encoding/json, a pointer that the caller has put in the interface is the destination.
	if held := v.Elem(); held.Kind() == reflect.Pointer && !held.IsNil() && held.Elem().Kind() != reflect.Interface {
		return d.reflected(t, held.Elem(), infoOf(held.Type().Elem()), depth)
	}
	decoded, f := d.value(t, depth)
	if f == nil {
		v.Set(reflect.ValueOf(decoded))
	}
	return f
}
