package value

import (
	"bytes"
	"encoding/json"
	"math/big"
	"reflect"
)

// Decode stores the value in data in what into points to, or returns an *Error. data may be hostile, and nothing
// refers to it afterwards.
func Decode(data []byte, into any, l Limits) error {
	d := decoder{reader: newReader(data, l.orDefaults())}
	if len(data) > d.limits.MaxBytes {
		return tooLarge(d.limits).from("$")
	}
	f := d.root(into)
	if f == nil && d.pos < len(data) {
		f = d.malformed()
	}
	if f != nil {
		return f.from("$")
	}
	return nil
}

type decoder struct {
	reader
	noUint64 bool
}

func (d *decoder) root(into any) (f *failure) {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return fail("cannot decode into %T: it must be a pointer", into)
	}
	switch into := into.(type) {
	case *any:
		*into, f = d.value(d.next(), 0)
	case *Row:
		d.noUint64 = true
		into.Value, f = d.value(d.next(), 0)
	case *json.RawMessage:
		*into, f = d.appendJSON(make([]byte, 0, jsonSize(len(d.data))), d.next(), 0)
	default:
		f = d.reflected(d.next(), target.Elem(), infoOf(target.Type().Elem()), 0)
	}
	return f
}

// Roughly what the runtime allocates, in bytes.
const (
	anySize        = 32 // the interface and what it points to
	mapHeaderSize  = 48
	smallMapLength = 8 // a map that is not empty has room for this many
)

// smallNumbers saves boxing the commonest numbers.
var smallNumbers = func() (boxed [256]any) {
	for i := range boxed {
		boxed[i] = float64(i)
	}
	return boxed
}()

func boxNumber(number float64) any {
	if small := uint8(number); small != 0 && float64(small) == number {
		return smallNumbers[small]
	}
	return number
}

// value decodes the value that starts with t into the type that suits it.
func (d *decoder) value(t token, depth int) (any, *failure) {
	switch t {
	case nullToken:
		return nil, nil
	case boolToken:
		return d.number != 0, nil
	case numberToken:
		return boxNumber(d.number), nil
	case stringToken:
		return d.text(), nil
	case bytesToken:
		return bytes.Clone(d.payload()), nil
	case dateToken:
		return d.date(), nil
	case bigIntToken:
		n := d.integer()
		if unsigned, ok := n.(uint64); ok && d.noUint64 {
			return new(big.Int).SetUint64(unsigned), nil
		}
		return n, nil
	case arrayToken:
		return d.list(depth)
	case objectToken:
		return d.object(depth)
	}
	return nil, d.malformed()
}

func (d *decoder) list(depth int) (items []any, f *failure) {
	if f = d.enter(depth, anySize); f != nil {
		return nil, f
	}
	items = make([]any, d.count)
	for i := range items {
		if number, ok := d.nextNumber(); ok {
			items[i] = boxNumber(number)
		} else if items[i], f = d.value(d.next(), depth+1); f != nil {
			return nil, f.atIndex(i)
		}
	}
	return items, nil
}

func (d *decoder) object(depth int) (map[string]any, *failure) {
	if f := d.enterMap(depth, anySize); f != nil {
		return nil, f
	}
	m := make(map[string]any, d.count)
	for range d.count {
		if f := d.key(); f != nil {
			return nil, f
		}
		key := d.text()
		member, f := d.value(d.next(), depth+1)
		if f != nil {
			return nil, f.atKey(key)
		}
		m[key] = member
	}
	return m, nil
}

// enterMap is enter for an object that becomes a Go map whose keys and values together take entrySize bytes.
func (d *decoder) enterMap(depth, entrySize int) *failure {
	size := mapHeaderSize
	if d.count > smallMapLength {
		entrySize *= 2 // a table may be half empty
	} else if d.count > 0 {
		size += (smallMapLength - d.count) * entrySize
	}
	if f := d.allocate(1, size); f != nil {
		return f
	}
	return d.enter(depth, entrySize)
}
