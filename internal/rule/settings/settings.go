// Package settings reads the JSON objects that configure rules and connectors.
package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Decode reads an object over what into already holds. Unknown names are
// ignored, as eKuiper ignores them. The unsupported ones are those that eKuiper
// acts on and we do not: they are refused unless they are switched off.
func Decode(data []byte, into any, unsupported ...string) error {
	var object map[string]any
	if err := json.Unmarshal(data, &object); err != nil {
		return explain(err)
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		// Like encoding/json, and so like eKuiper, pay no heed to case.
		if slices.ContainsFunc(unsupported, func(u string) bool { return strings.EqualFold(u, name) }) && !off(object[name]) {
			return fmt.Errorf("%s is not supported", name)
		}
	}
	return explain(json.Unmarshal(data, into))
}

// off reports a value that asks for nothing, such as the defaults that eKuiper writes into an export.
func off(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return off(slices.Collect(maps.Values(value)))
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !off(item) })
	default:
		return value == nil || reflect.ValueOf(value).IsZero()
	}
}

// explain words a type error in JSON's terms rather than Go's.
func explain(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	want := "a whole number"
	switch mismatch.Type.Kind() {
	case reflect.Bool:
		want = "true or false"
	case reflect.String:
		want = "a string"
	case reflect.Slice:
		want = "an array"
	case reflect.Map, reflect.Struct:
		want = "an object"
	}
	if mismatch.Type == reflect.TypeFor[Duration]() {
		want = `milliseconds or a duration such as "5s"`
	}
	if mismatch.Field == "" {
		return fmt.Errorf("expected %s, got %s", want, mismatch.Value)
	}
	return fmt.Errorf("%s must be %s, got %s", mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:], want, mismatch.Value)
}

// Duration is a number of milliseconds, or text such as "1.5s". It is never negative.
type Duration time.Duration

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	text := string(data) + "ms"
	_ = json.Unmarshal(data, &text) // replaces the text if the data is a string
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return &json.UnmarshalTypeError{Value: string(data), Type: reflect.TypeFor[Duration]()}
	}
	*d = Duration(parsed)
	return nil
}
