package sql

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/denopool/denopool/internal/sql/datum"
	"github.com/denopool/denopool/internal/sql/window"
)

// usage says how much of an input value a statement needs.
type usage uint8

const (
	unused usage = iota
	// passedOn values only go to scripts, which can parse the JSON themselves.
	passedOn
	examined
)

// inputField is a field that a statement reads.
type inputField struct {
	slot  int
	usage usage
	typ   *Type // nil in a schemaless stream
}

// decoder turns payloads into rows, building only the values that are needed.
type decoder struct {
	*program
	json       jx.Decoder
	binary     bool
	strict     bool
	timeLayout string
}

func newDecoder(p *program) *decoder {
	pattern, _ := datum.ParseTimePattern(p.stream.Options["TIMESTAMP_FORMAT"]) // ParseStream has checked it
	return &decoder{
		program:    p,
		binary:     p.stream.is("FORMAT", "binary"),
		strict:     p.stream.is("STRICT_VALIDATION", "true") && len(p.stream.Fields) > 0,
		timeLayout: pattern.Layout(),
	}
}

// A payload of "[{},{},..." would take a hundred times its size as rows.
const maxRowsInMessage = 1 << 20

// misfit is an error in JSON that is well formed.
type misfit struct{ error }

// decode appends the message's rows, or else one failed row.
func (d *decoder) decode(rows []*row, m *Message) []*row {
	first := len(rows)
	add := func() *row {
		place := window.Place{Time: m.Arrived.UnixMilli(), Seq: m.Seq, Index: len(rows) - first}
		rows = append(rows, &row{Place: place, slots: make([]any, d.slots), topic: m.Topic, messageID: m.ID, qos: m.QoS})
		return rows[len(rows)-1]
	}
	if d.binary {
		name := "self"
		if len(d.stream.Fields) > 0 {
			name = d.stream.Fields[0].Name
		}
		d.fill(add(), map[string]any{name: append([]byte{}, m.Payload...)})
	} else if err := d.readPayload(m.Payload, add); err != nil {
		if err = datum.Cause(err); !errors.As(err, new(misfit)) {
			err = fmt.Errorf("not valid JSON: %w", err)
		}
		rows = rows[:first]
		add().err = err
	}
	if d.options.EventTime {
		for _, r := range rows[first:] {
			d.stamp(r)
		}
	}
	return rows
}

func (d *decoder) readPayload(payload []byte, add func() *row) error {
	d.json.ResetBytes(payload)
	var err error
	if d.json.Next() == jx.Array {
		err = d.json.Arr(func(*jx.Decoder) error { return d.readRow(add()) })
	} else {
		err = d.readRow(add())
	}
	if err != nil {
		return err
	}
	return datum.ExpectEnd(&d.json)
}

func (d *decoder) readRow(r *row) error {
	switch {
	case r.Index >= maxRowsInMessage:
		return misfit{fmt.Errorf("a message may hold at most %d rows", maxRowsInMessage)}
	case d.json.Next() != jx.Object:
		return d.mismatch("the payload", "an object or an array of objects")
	case d.strict || d.whole == examined || (d.whole == passedOn && len(d.stream.Fields) > 0):
		object, err := d.readWhole()
		d.fill(r, object)
		return err
	case d.whole == passedOn:
		raw, err := d.json.Raw()
		if r.whole = d.keep(raw); err != nil || len(d.fields) == 0 {
			return err
		}
		rest := d.json
		defer func() { d.json = rest }()
		d.json.ResetBytes(raw)
	}
	return d.json.ObjBytes(func(_ *jx.Decoder, name []byte) error {
		field := d.fields[string(name)]
		if field == nil {
			return d.json.Skip()
		}
		value, err := d.readField(field, name)
		r.store(field.slot, value)
		return err
	})
}

func (d *decoder) readField(field *inputField, name []byte) (any, error) {
	if field.typ != nil {
		return d.readTyped(string(name), field.typ)
	}
	if field.usage == passedOn && (d.json.Next() == jx.Object || d.json.Next() == jx.Array) {
		raw, err := d.json.Raw()
		return d.keep(raw), err
	}
	return datum.ReadJSON(&d.json)
}

// keep copies part of a payload only if its row can outlive the Push.
func (d *decoder) keep(raw []byte) json.RawMessage {
	if d.window != nil || d.options.EventTime {
		return bytes.Clone(raw)
	}
	return raw
}

func (d *decoder) readWhole() (map[string]any, error) {
	if len(d.stream.Fields) > 0 {
		return d.readStruct(d.stream.Fields)
	}
	value, err := datum.ReadJSON(&d.json)
	object, _ := value.(map[string]any)
	return object, err
}

func (d *decoder) fill(r *row, object map[string]any) {
	if d.whole != unused {
		r.whole = object
	}
	for name, field := range d.fields {
		if value, present := object[name]; present {
			r.store(field.slot, value)
		}
	}
}

func (d *decoder) readStruct(fields []Field) (map[string]any, error) {
	object := make(map[string]any, len(fields))
	err := d.json.Obj(func(_ *jx.Decoder, name string) (err error) {
		typ := declared(fields, name)
		if typ == nil {
			return d.json.Skip()
		}
		object[name], err = d.readTyped(name, typ)
		return err
	})
	for _, field := range fields {
		if _, present := object[field.Name]; d.strict && !present && err == nil {
			return nil, misfit{fmt.Errorf("field %q is missing", field.Name)}
		}
	}
	return object, err
}

// accepted gives the JSON types that can be read as each simple type.
var accepted = map[string]map[jx.Type]bool{
	"float":    {jx.Number: true},
	"string":   {jx.String: true, jx.Number: true},
	"boolean":  {jx.Bool: true, jx.String: true, jx.Number: true},
	"datetime": {jx.String: true, jx.Number: true},
	"bytea":    {jx.String: true},
}

func (d *decoder) readTyped(name string, typ *Type) (any, error) {
	switch next := d.json.Next(); {
	case next == jx.Null:
		return nil, d.json.Null()
	case next == jx.Object && typ.Kind == "struct":
		return d.readStruct(typ.Fields)
	case next == jx.Array && typ.Kind == "array":
		array := []any{}
		err := d.json.Arr(func(*jx.Decoder) error {
			element, err := d.readTyped(name, typ.Element)
			array = append(array, element)
			return err
		})
		return array, err
	case next == jx.Number && typ.Kind == "bigint":
		digits, err := d.json.Raw()
		if err != nil {
			return nil, err
		}
		whole, err := strconv.ParseInt(string(digits), 10, 64)
		if err != nil {
			return nil, misfit{fmt.Errorf("field %q must be of type bigint, not %.60s", name, digits.String())}
		}
		return whole, nil
	case accepted[typ.Kind][next]:
		return d.readSimple(name, typ.Kind)
	}
	return nil, d.mismatch(fmt.Sprintf("field %q", name), "of type "+typ.Kind)
}

func (d *decoder) readSimple(name, kind string) (any, error) {
	value, err := datum.ReadJSON(&d.json)
	switch {
	case err != nil:
		return nil, err
	case kind != "datetime":
		value, err = datum.Cast(value, kind)
	case d.strict:
		// Otherwise eKuiper leaves a datetime as it came.
		value, err = datum.Time(value, d.timeLayout)
	}
	if err != nil {
		return nil, misfit{fmt.Errorf("field %q: %w", name, err)}
	}
	return value, nil
}

// mismatch reads the next value to say that it is not what was wanted.
func (d *decoder) mismatch(subject, wanted string) error {
	value, err := datum.ReadJSON(&d.json)
	if err != nil {
		return err
	}
	return misfit{fmt.Errorf("%s must be %s, not %s", subject, wanted, datum.Describe(value))}
}

// stamp gives a row its event time.
func (d *decoder) stamp(r *row) {
	if r.err != nil {
		return
	}
	name := d.stream.Options["TIMESTAMP"]
	t, err := datum.Time(r.load(d.fields[name].slot), d.timeLayout)
	if r.Time = t.UnixMilli(); err != nil {
		r.err = fmt.Errorf("timestamp field %q: %w", name, err)
	}
}
