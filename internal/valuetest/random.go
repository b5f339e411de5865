// Package valuetest makes random Go values that use every rule of encoding/json, for the property tests of the codec.
package valuetest

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"time"
)

// Celsius has JSON methods.
type Celsius float64

// MarshalJSON writes an object.
func (c Celsius) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]float64{"c": float64(c)})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (c *Celsius) UnmarshalJSON(text []byte) error {
	var m map[string]float64
	err := json.Unmarshal(text, &m)
	*c = Celsius(m["c"])
	return err
}

// Level has text methods on its pointer only, so they apply only where it is addressable.
type Level uint8

// MarshalText writes "L3".
func (l *Level) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "L%d", uint8(*l)), nil }

// UnmarshalText reads what MarshalText wrote.
func (l *Level) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "L%d", (*uint8)(l))
	return err
}

// Even decides for itself what omitzero leaves out.
type Even int

// IsZero is true of even numbers.
func (e Even) IsZero() bool { return e%2 == 0 }

// Left and Right have names that collide when both are embedded.
type (
	Left struct {
		Tie, Shadowed, Wins int
		Only                string
	}
	Right struct {
		Tie   int
		Other int `json:"Wins"`
	}
	promoted struct{ Promoted bool }
)

// Tree is recursive, and embeds in each way that encoding/json knows.
type Tree struct {
	Left
	*Right
	promoted
	Shadowed string
	Skipped  int     `json:"-"`
	Children []*Tree `json:"children,omitempty"`
}

var (
	keyTypes = typesOf("", int8(0), uint64(0), netip.Addr{})
	leaves   = append(typesOf(false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0),
		uint64(0), float32(0), 0.0, []byte{}, time.Time{}, json.RawMessage{}, json.Number(""), &big.Int{}, netip.Addr{},
		Celsius(0), Level(0), Even(0), Tree{}, map[string]any{}, []any{},
		map[string]string{}, map[string]float64{}, []float64{}, []int{}), reflect.TypeFor[any]())
	names   = []string{"", "a", "A", "id", "__proto__", "constructor", "toJSON", "length", "é", "a b", "-,", "10", "2", "bad'"}
	options = []string{"", "", "", ",omitempty", ",omitzero", ",omitempty,omitzero", ",string"}
	pieces  = []string{"a", "word ", "é", "日本", "😀", "\"", "\\", "\n", "\x00", "\x7f", "\u2028", "\ufeff", "<", "${x}", "__proto__"}
	edges   = []uint64{0, 1, 31, 32, 127, 128, 255, 1 << 15, 1 << 16, 1 << 31, 1 << 32, 1 << 53, 1 << 63}
)

func typesOf(samples ...any) (types []reflect.Type) {
	for _, sample := range samples {
		types = append(types, reflect.TypeOf(sample))
	}
	return types
}

// Random returns a value of a random type. The same seed gives the same value.
func Random(seed uint64) any {
	g := generator{rand.New(rand.NewPCG(seed, 0))}
	v := reflect.New(g.typ(3)).Elem()
	g.fill(v, 5)
	return v.Interface()
}

type generator struct{ *rand.Rand }

func pick[T any](g generator, from []T) T { return from[g.IntN(len(from))] }

func (g generator) typ(depth int) reflect.Type {
	if depth == 0 {
		return pick(g, leaves)
	}
	switch g.IntN(8) {
	case 0:
		return reflect.SliceOf(g.typ(depth - 1))
	case 1:
		return reflect.ArrayOf(g.IntN(3), g.typ(depth-1))
	case 2:
		return reflect.MapOf(pick(g, keyTypes), g.typ(depth-1))
	case 3:
		return reflect.PointerTo(g.typ(depth - 1))
	case 4:
		return pick(g, leaves)
	}
	fields := make([]reflect.StructField, g.IntN(6))
	for i := range fields {
		t, option := g.typ(depth-1), pick(g, options)
		if option == ",string" && t.Kind() != reflect.Bool && t.Kind() != reflect.Int64 && t != reflect.TypeFor[string]() {
			option = ""
		}
		tag := fmt.Sprintf("json:%q", pick(g, names)+option)
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: t, Tag: reflect.StructTag(tag)}
	}
	return reflect.StructOf(fields)
}

func (g generator) fill(v reflect.Value, depth int) {
	if !v.CanSet() && v.Kind() != reflect.Struct || g.IntN(8) == 0 {
		return
	}
	if special := g.special(v.Type(), depth); special != nil {
		v.Set(reflect.ValueOf(special))
		return
	}
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString(g.text())
	case v.CanInt():
		v.SetInt(int64(g.integer()))
	case v.CanUint():
		v.SetUint(g.integer())
	case v.CanFloat():
		v.SetFloat(g.float())
	case kind == reflect.Struct:
		for i := range v.NumField() {
			g.fill(v.Field(i), depth-1)
		}
	case depth > 0:
		g.fillContainer(v, depth-1)
	}
}

func (g generator) fillContainer(v reflect.Value, depth int) {
	count := pick(g, []int{0, 1, 2, 2, 3, 3, 4, 17})
	if count > 4 {
		depth = min(depth, 1)
	}
	switch t := v.Type(); t.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		g.fill(v.Elem(), depth)
	case reflect.Interface:
		v.Set(g.make(pick(g, typesOf(false, "", 0.0, map[string]any{}, []any{})), depth))
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range count {
			v.SetMapIndex(g.make(t.Key(), 0), g.make(t.Elem(), depth))
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(t, count, count))
		fallthrough
	default:
		for i := range v.Len() {
			g.fill(v.Index(i), depth)
		}
	}
}

func (g generator) make(t reflect.Type, depth int) reflect.Value {
	v := reflect.New(t).Elem()
	g.fill(v, depth)
	return v
}

// special returns a value of a type whose insides cannot be filled at random, or nil.
func (g generator) special(t reflect.Type, depth int) any {
	switch t {
	case reflect.TypeFor[time.Time]():
		return time.UnixMilli(g.Int64N(1<<45) - 1<<44).UTC()
	case reflect.TypeFor[netip.Addr]():
		return netip.AddrFrom4([4]byte{10, 0, 0, byte(g.Int())})
	case reflect.TypeFor[json.Number]():
		return json.Number(fmt.Sprint(int64(g.integer())))
	case reflect.TypeFor[*big.Int]():
		return new(big.Int).Lsh(big.NewInt(int64(g.integer())), g.UintN(3)*50)
	case reflect.TypeFor[json.RawMessage]():
		parts := []any{g.make(reflect.TypeFor[any](), depth).Interface(), int64(g.integer())}
		text, _ := json.MarshalIndent(parts, "", pick(g, []string{"", "\t"})) // of finite numbers and plain types
		return json.RawMessage(text)
	}
	return nil
}

func (g generator) integer() uint64 {
	n := pick(g, edges) + g.Uint64N(3) - 1
	return pick(g, []uint64{n, -n, g.Uint64() >> g.UintN(64)})
}

// float stays clear of whole numbers beyond 2^53, which JSON text cannot tell from large integers.
func (g generator) float() float64 {
	return pick(g, []float64{
		float64(int32(g.integer())), float64(g.IntN(1e6)) / 100, g.NormFloat64() * math.Pow10(g.IntN(30)-20), 1.5e30,
	})
}

func (g generator) text() string {
	var text strings.Builder
	alphabet := pieces[:pick(g, []int{2, len(pieces)})]
	for range pick(g, []int{1, 1, 2, 3, 10, 40, 100}) {
		text.WriteString(pick(g, alphabet))
	}
	return text.String()
}
