package value

import (
	"encoding"
	"encoding/json"
	"math/big"
	"reflect"
	"sync"
	"time"
)

// method says through which interface a type converts itself.
type method uint8

const (
	noMethod method = iota
	jsonMethod
	textMethod
)

// typeInfo is what reflection says about a type, worked out once.
type typeInfo struct {
	typ  reflect.Type
	kind reflect.Kind

	marshal     method // of any value
	marshalAddr method // of an addressable one, which has its pointer's methods too
	unmarshal   method
	bytes       bool // a slice that encoding/json writes as base64
	// plain types have none of the above and no rule of their own, so their kind alone decides.
	plain bool

	elem, key *typeInfo

	fields  []field
	byName  map[string]*field
	byFold  map[string]*field
	shape   *shape // all the fields
	mayOmit bool
}

var (
	timeType   = reflect.TypeFor[time.Time]()
	rawType    = reflect.TypeFor[json.RawMessage]()
	numberType = reflect.TypeFor[json.Number]()
	bigIntType = reflect.TypeFor[big.Int]()
	argsType   = reflect.TypeFor[JSONArgs]()

	anyMapType     = reflect.TypeFor[map[string]any]()
	textMapType    = reflect.TypeFor[map[string]string]()
	numberMapType  = reflect.TypeFor[map[string]float64]()
	numberListType = reflect.TypeFor[[]float64]()
	intListType    = reflect.TypeFor[[]int]()

	typeInfos sync.Map // reflect.Type to *typeInfo
)

func infoOf(t reflect.Type) *typeInfo {
	if info, ok := typeInfos.Load(t); ok {
		return info.(*typeInfo)
	}
	info, _ := typeInfos.LoadOrStore(t, describer{}.describe(t))
	return info.(*typeInfo)
}

// describer holds the types met so far, finished or not, so that a recursive type can refer to itself.
type describer map[reflect.Type]*typeInfo

func (seen describer) describe(t reflect.Type) *typeInfo {
	if info := seen[t]; info != nil {
		return info
	}
	info := &typeInfo{typ: t, kind: t.Kind()}
	seen[t] = info
	// Pointers and interfaces are followed first: what they lead to has the same methods.
	if info.kind != reflect.Pointer && info.kind != reflect.Interface {
		info.marshal = methodOf[json.Marshaler, encoding.TextMarshaler](t)
		info.marshalAddr = methodOf[json.Marshaler, encoding.TextMarshaler](reflect.PointerTo(t))
		info.unmarshal = methodOf[json.Unmarshaler, encoding.TextUnmarshaler](reflect.PointerTo(t))
	}
	switch info.kind {
	case reflect.Pointer, reflect.Array:
		info.elem = seen.describe(t.Elem())
	case reflect.Slice:
		info.elem = seen.describe(t.Elem())
		info.bytes = info.elem.kind == reflect.Uint8 && info.elem.marshalAddr == noMethod
	case reflect.Map:
		info.key, info.elem = seen.describe(t.Key()), seen.describe(t.Elem())
	case reflect.Struct:
		seen.describeFields(info)
	}
	info.plain = info.marshalAddr == noMethod && info.unmarshal == noMethod && !info.bytes && t != numberType
	return info
}

func methodOf[JSON, Text any](t reflect.Type) method {
	switch {
	case t.Implements(reflect.TypeFor[JSON]()):
		return jsonMethod
	case t.Implements(reflect.TypeFor[Text]()):
		return textMethod
	}
	return noMethod
}

func isInt(k reflect.Kind) bool   { return reflect.Int <= k && k <= reflect.Int64 }
func isUint(k reflect.Kind) bool  { return reflect.Uint <= k && k <= reflect.Uintptr }
func isFloat(k reflect.Kind) bool { return k == reflect.Float32 || k == reflect.Float64 }
