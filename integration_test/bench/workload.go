package main

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/denopool/denopool/pool"
)

//go:embed testdata
var testdata embed.FS

// A script is a file of functions that every engine runs unchanged.
type script struct{ name, source string }

func readScript(name string) script {
	return script{name, string(must(testdata.ReadFile("testdata/" + name + ".js")))}
}

// A shape is the form in which arguments and results cross between Go and JavaScript.
type shape string

const (
	asValues  shape = "Go values"
	asJSON    shape = "JSON"
	asStructs shape = "structs"
)

// A workload is one call, and the answer that it must get.
type workload struct {
	name    string
	script  script
	fn      string
	values  []any             // the arguments as Go values
	raw     []json.RawMessage // each as JSON
	list    []byte            // all as one JSON array
	binary  bool              // the only argument is a []byte, which is an array of numbers in JSON
	want    any               // the result, as encoding/json decodes it
	throws  string            // or a part of the message that it throws
	structs *structs
}

// newWorkload takes the arguments as a JSON array, and leaves the answer to be filled in.
func newWorkload(name string, s script, fn string, list []byte) *workload {
	w := &workload{name: name, script: s, fn: fn}
	must(0, json.Unmarshal(list, &w.values))
	must(0, json.Unmarshal(list, &w.raw))
	w.list = must(json.Marshal(w.raw))
	return w
}

// answered takes the expected answer from goja, which shares no code with denopool or V8.
func (w *workload) answered() *workload {
	call := must(gojaJSON(w))
	must(0, json.Unmarshal(must(call(w.list)), &w.want))
	return w
}

// expecting is for functions that goja cannot run.
func (w *workload) expecting(want any) *workload {
	w.want = want
	return w
}

func (w *workload) args(s shape) []any {
	switch s {
	case asJSON:
		args := make([]any, len(w.raw))
		for i, arg := range w.raw {
			args[i] = arg
		}
		return args
	case asStructs:
		return []any{w.structs.arg}
	default:
		return w.values
	}
}

// structs is a workload's argument and result as typed Go values.
type structs struct {
	arg, want any
	newResult func() any
	call      func(context.Context, pool.Func, ...any) (any, error)
}

func withStructs[In, Out any](w *workload) *workload {
	var arg In
	want := new(Out)
	must(0, json.Unmarshal(w.raw[0], &arg))
	must(0, json.Unmarshal(must(json.Marshal(w.want)), want))
	w.structs = &structs{arg, want, func() any { return new(Out) }, func(ctx context.Context, fn pool.Func, args ...any) (any, error) {
		result, err := pool.Call[Out](ctx, fn, args...)
		return &result, err
	}}
	return w
}

// check judges one answer in Go values or structs.
func (w *workload) check(s shape, got any, err error) error {
	switch {
	case err != nil && w.throws != "" && strings.Contains(err.Error(), w.throws):
		return nil
	case err != nil:
		return err
	case w.throws == "" && s == asStructs && reflect.DeepEqual(got, w.structs.want):
		return nil
	case w.throws == "" && s != asStructs && same(got, w.want):
		return nil
	default:
		return fmt.Errorf("wrong result: %.200s", fmt.Sprint(got))
	}
}

// A jsonChecker judges one caller's answers in JSON. It parses only those that differ from the last good one.
type jsonChecker struct {
	*workload
	field    string // the result's key, if it comes inside an object
	accepted []byte
}

func (c *jsonChecker) check(text []byte, err error) error {
	switch {
	case err != nil:
		return c.workload.check(asJSON, nil, err)
	case c.accepted != nil && bytes.Equal(text, c.accepted):
		return nil
	case c.throws != "" && bytes.Contains(text, []byte(c.throws)):
		return nil
	}
	want := c.want
	if c.field != "" {
		want = map[string]any{c.field: want}
	}
	var got any
	if json.Unmarshal(text, &got) != nil || c.throws != "" || !same(got, want) {
		return fmt.Errorf("wrong result: %.200q", text)
	}
	c.accepted = slices.Clone(text)
	return nil
}

// same compares an engine's Go values with encoding/json's. It is timed with the calls, so it avoids reflection.
func same(got, want any) bool {
	switch got := got.(type) {
	case map[string]any:
		fields, ok := want.(map[string]any)
		if !ok || len(got) != len(fields) {
			return false
		}
		for key, field := range fields {
			if value, ok := got[key]; !ok || !same(value, field) {
				return false
			}
		}
		return true
	case []any:
		items, ok := want.([]any)
		return ok && slices.EqualFunc(got, items, same)
	case []byte:
		items, ok := want.([]any)
		return ok && slices.EqualFunc(got, items, func(b byte, item any) bool { return item == float64(b) })
	case int:
		return want == float64(got)
	case int64:
		return want == float64(got)
	default:
		return got == want
	}
}
