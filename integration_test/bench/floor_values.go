package main

import (
	"bytes"
	"fmt"
	"slices"
)

// goValues measures what any engine that copies Go values must do on the Go side, with no bytes written or
// parsed: visit the arguments and build the result. The result is checked, as an engine's is.
func goValues(w *workload, goroutines int, args []any) meter {
	return meter{"Go values", fmt.Sprint(w.name, goroutines, args == nil), perSecond, func(l *lab) (float64, error) {
		build := builder(w.want)
		if w.binary {
			want := w.structs.want.(*frame)
			build = func() any { return map[string]any{"checksum": float64(want.Checksum), "data": bytes.Clone(want.Data)} }
		}
		return l.interpreterRate(goroutines, func(*lab) (step, error) {
			return func() (int, error) {
				if visit(args); w.throws != "" {
					return 1, nil
				}
				return 1, w.check(asValues, build(), nil)
			}, nil
		})
	}}
}

func visit(value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			visit(member)
		}
	case []any:
		for _, item := range value {
			visit(item)
		}
	}
}

// builder gives a function that makes a value's maps and slices anew. Its strings and numbers are shared, at no cost.
func builder(value any) func() any {
	switch value := value.(type) {
	case map[string]any:
		var keys []string
		var members []func() any
		for key, member := range value {
			keys, members = append(keys, key), append(members, builder(member))
		}
		return func() any {
			object := make(map[string]any, len(keys))
			for i, key := range keys {
				object[key] = members[i]()
			}
			return object
		}
	case []any:
		if !slices.ContainsFunc(value, isContainer) {
			return func() any { return slices.Clone(value) }
		}
		items := list(len(value), func(i int) func() any { return builder(value[i]) })
		return func() any { return list(len(items), func(i int) any { return items[i]() }) }
	}
	return func() any { return value }
}

func isContainer(value any) bool {
	_, isObject := value.(map[string]any)
	_, isArray := value.([]any)
	return isObject || isArray
}
