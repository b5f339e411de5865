package builtin

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/denopool/denopool/internal/sql/datum"
)

var objectFunctions = map[string]Scalar{
	"erase":               binary("object value", erase),
	"items":               listing(func(key string, value any) any { return []any{key, value} }),
	"keys":                listing(func(key string, _ any) any { return key }),
	"kvpair_array_to_obj": scalar("array", fromKeyValuePairs),
	"obj_to_kvpair_array": listing(func(key string, value any) any { return map[string]any{"key": key, "value": value} }),
	"object":              scalar("array array", fromKeysAndValues),
	"object_concat":       scalar("any any...", concatObjects),
	"object_construct":    scalar("pairs?...", construct),
	"object_pick":         total("object any...", pick),
	"object_size":         total("object", func(args []any) any { return length(args[0]) }).orElse(int64(0)),
	"values":              listing(func(_ string, value any) any { return value }),
	"zip":                 scalar("array", zip),
}

// listing makes a function that gives an element for each member, by key order.
func listing(element func(key string, value any) any) Scalar {
	return unary("object", func(object map[string]any) []any {
		list := make([]any, 0, len(object))
		for _, key := range slices.Sorted(maps.Keys(object)) {
			list = append(list, element(key, object[key]))
		}
		return list
	})
}

func erase(object map[string]any, keys any) map[string]any {
	object = maps.Clone(object)
	for _, key := range flatten([]any{keys}) {
		delete(object, datum.Text(key))
	}
	return object
}

// construct takes keys and values in turn. A null key is skipped.
func construct(args []any) (any, error) {
	object := make(map[string]any, len(args)/2)
	for pair := range slices.Chunk(args, 2) {
		if key, ok := pair[0].(string); ok {
			object[key] = pair[1]
		} else if pair[0] != nil {
			return nil, datum.Mismatch("a string as the key", pair[0])
		}
	}
	return object, nil
}

func fromKeysAndValues(args []any) (any, error) {
	keys, values := args[0].([]any), args[1].([]any)
	if len(keys) != len(values) {
		return nil, errors.New("there must be as many keys as values")
	}
	var pairs []any
	for i, key := range keys {
		pairs = append(pairs, key, values[i])
	}
	return construct(pairs)
}

func fromKeyValuePairs(args []any) (any, error) {
	var pairs []any
	for _, item := range args[0].([]any) {
		pair, _ := item.(map[string]any)
		if pair["key"] == nil {
			return nil, datum.Mismatch("objects with a key and a value", item)
		}
		pairs = append(pairs, pair["key"], pair["value"])
	}
	return construct(pairs)
}

func zip(args []any) (any, error) {
	items := without(args[0].([]any), nil)
	for _, item := range items {
		if pair, _ := item.([]any); len(pair) != 2 {
			return nil, datum.Mismatch("arrays of a key and a value", item)
		}
	}
	return construct(flatten(items))
}

func concatObjects(args []any) (any, error) {
	all := map[string]any{}
	for _, value := range args {
		object, ok := value.(map[string]any)
		if !ok && value != nil {
			return nil, datum.Mismatch("an object", value)
		}
		maps.Copy(all, object)
	}
	return all, nil
}

// pick keeps the named members. A name may be a path such as "a.b".
func pick(args []any) any {
	picked := map[string]any{}
	for _, path := range flatten(args[1:]) {
		copyPath(picked, args[0].(map[string]any), datum.Text(path))
	}
	return picked
}

func copyPath(to, from map[string]any, path string) {
	if value, found := from[path]; found {
		to[path] = value
		return
	}
	first, rest, _ := strings.Cut(path, ".")
	if inner, ok := from[first].(map[string]any); ok {
		// What is there may be the input's own object, picked whole.
		existing, _ := to[first].(map[string]any)
		part := map[string]any{}
		maps.Copy(part, existing)
		if copyPath(part, inner, rest); len(part) > 0 {
			to[first] = part
		}
	}
}
