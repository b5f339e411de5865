package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/dop251/goja"
)

var promiseType = reflect.TypeFor[*goja.Promise]()

// gojaFunc is a workload's function in a runtime of its own.
type gojaFunc struct {
	vm *goja.Runtime
	fn goja.Callable
}

func loadGoja(w *workload) (gojaFunc, error) {
	vm := goja.New()
	vm.SetFieldNameMapper(goja.TagFieldNameMapper("json", true))
	log := func(call goja.FunctionCall) goja.Value {
		fmt.Fprintln(io.Discard, call.Arguments)
		return nil
	}
	if err := vm.Set("console", map[string]any{"log": log}); err != nil {
		return gojaFunc{}, err
	}
	_, err := vm.RunString(w.script.source)
	fn, _ := goja.AssertFunction(vm.Get(w.fn))
	return gojaFunc{vm, fn}, err
}

// wrap shares Go's memory with the script, which is the quickest way in.
func (f gojaFunc) wrap(args []any) []goja.Value {
	return list(len(args), func(i int) goja.Value {
		if data, ok := args[i].([]byte); ok {
			return must(f.vm.New(f.vm.Get("Uint8Array"), f.vm.ToValue(f.vm.NewArrayBuffer(data))))
		}
		return f.vm.ToValue(args[i])
	})
}

// call also unwraps a promise: goja runs its jobs before it returns.
func (f gojaFunc) call(args []goja.Value) (goja.Value, error) {
	result, err := f.fn(goja.Undefined(), args...)
	if err != nil || result.ExportType() != promiseType {
		return result, err
	}
	promise := result.Export().(*goja.Promise)
	if promise.State() != goja.PromiseStateFulfilled {
		return nil, errors.New("the promise was not fulfilled")
	}
	return promise.Result(), nil
}

func (f gojaFunc) export(args []goja.Value) (any, error) {
	result, err := f.call(args)
	if err != nil {
		return nil, err
	}
	return result.Export(), nil
}

// gojaJSON gives the function from an argument list to a result, both in JSON.
func gojaJSON(w *workload) (func(list []byte) ([]byte, error), error) {
	f, err := loadGoja(w)
	return func(list []byte) ([]byte, error) {
		var args []any
		if err := json.Unmarshal(list, &args); err != nil {
			return nil, err
		}
		result, err := f.export(f.wrap(args))
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	}, err
}

func gojaStep(w *workload, s shape) (step, error) {
	if s == asJSON {
		call, err := gojaJSON(w)
		checker := jsonChecker{workload: w}
		return func() (int, error) { return 1, checker.check(call(w.list)) }, err
	}
	f, err := loadGoja(w)
	args := w.args(s)
	if s == asStructs {
		return func() (int, error) {
			into := w.structs.newResult()
			result, err := f.call(f.wrap(args))
			if err == nil {
				err = f.vm.ExportTo(result, into)
			}
			return 1, w.check(s, into, err)
		}, err
	}
	return func() (int, error) {
		result, err := f.export(f.wrap(args))
		return 1, w.check(s, result, err)
	}, err
}

// gojaCalls runs one runtime for each caller, up to one for each core, with no hand-over between goroutines.
func gojaCalls(w *workload, s shape, callers int) meter {
	runtimes := min(callers, cores)
	return meter{"goja", fmt.Sprint(w.name, s, runtimes), perSecond, func(l *lab) (float64, error) {
		return l.interpreterRate(runtimes, func(*lab) (step, error) { return gojaStep(w, s) })
	}}
}

// gojaStream passes the arguments in once, as a generator has them, and takes each result out.
func gojaStream(w *workload) meter {
	return meter{"goja", w.name + " stream", perSecond, func(l *lab) (float64, error) {
		return l.interpreterRate(1, func(*lab) (step, error) {
			f, err := loadGoja(w)
			if err != nil {
				return nil, err
			}
			args := f.wrap(w.values)
			if !w.binary {
				args[0], err = f.vm.RunString("(" + string(w.raw[0]) + ")")
			}
			return func() (int, error) {
				result, err := f.export(args)
				return 1, w.check(asValues, result, err)
			}, err
		})
	}}
}
