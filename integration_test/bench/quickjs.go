package main

import (
	"encoding/json"
	"fmt"
	"io"

	"modernc.org/quickjs"
)

// QuickJS passes objects as JSON in both directions, so every shape ends in the same call.
// It has no way to pass bytes: they go as an array.
const quickJSEntry = `
var console = { log: hostLog }, settled;
function take() { return settled; }
(function (list) {
  var result = %s.apply(null, JSON.parse(list));
  if (!(result instanceof Promise)) return JSON.stringify(result);
  result.then(function (value) { settled = JSON.stringify(value); });
  return null;
})`

type quickJSFunc struct {
	vm    *quickjs.VM
	entry quickjs.Value
}

func loadQuickJS(l *lab, w *workload) (*quickJSFunc, error) {
	vm, err := quickjs.NewVM()
	if err != nil {
		return nil, err
	}
	f := &quickJSFunc{vm: vm, entry: quickjs.UndefinedValue}
	l.onClose(func() {
		f.entry.Free()
		vm.Close()
	})
	if err := vm.RegisterHostFunc("hostLog", func(args []any) (any, error) { return fmt.Fprintln(io.Discard, args...) }); err != nil {
		return nil, err
	}
	entry, err := vm.EvalValue(w.script.source+fmt.Sprintf(quickJSEntry, w.fn), quickjs.EvalGlobal)
	if err == nil {
		f.entry = entry
	}
	return f, err
}

func (f *quickJSFunc) call(list []byte) ([]byte, error) {
	result, err := f.entry.Call(quickjs.UndefinedValue, string(list))
	if err == nil && result == nil {
		if _, err = f.vm.ExecutePendingJobs(); err == nil {
			result, err = f.vm.Call("take")
		}
	}
	text, _ := result.(string)
	return []byte(text), err
}

func quickJSStep(l *lab, w *workload, s shape) (step, error) {
	f, err := loadQuickJS(l, w)
	if s == asJSON {
		checker := jsonChecker{workload: w}
		return func() (int, error) { return 1, checker.check(f.call(w.list)) }, err
	}
	args := w.args(s)
	if w.binary {
		args = w.args(asJSON)
	}
	return func() (int, error) {
		var result any
		if s == asStructs {
			result = w.structs.newResult()
		}
		text, err := f.call(must(json.Marshal(args)))
		if err == nil {
			err = json.Unmarshal(text, &result)
		}
		return 1, w.check(s, result, err)
	}, err
}

// quickJSCalls is as gojaCalls.
func quickJSCalls(w *workload, s shape, callers int) meter {
	runtimes := min(callers, cores)
	return meter{"QuickJS", fmt.Sprint(w.name, s, runtimes), perSecond, func(l *lab) (float64, error) {
		return l.interpreterRate(runtimes, func(l *lab) (step, error) { return quickJSStep(l, w, s) })
	}}
}

// inProcess gives the engines that a Go program can embed.
func inProcess(w *workload, s shape, callers int) []meter {
	return []meter{gojaCalls(w, s, callers), quickJSCalls(w, s, callers)}
}
