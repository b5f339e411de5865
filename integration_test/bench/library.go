package main

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/denopool/denopool/pool"
)

const (
	batchSize   = 2000
	streamItems = 500
)

// A sizing is how many workers denopool may use.
type sizing int

const (
	byDefault sizing = iota
	onePerCore
)

func (s sizing) config() pool.Config {
	if s == onePerCore {
		return pool.Config{MaxSize: cores}
	}
	return pool.Config{}
}

func (s sizing) flags() []string {
	if s == onePerCore {
		return []string{fmt.Sprint("--workers=", cores)}
	}
	return nil
}

func (l *lab) newPool(config pool.Config, scripts ...script) (*pool.Pool, error) {
	for _, s := range scripts {
		config.Modules = append(config.Modules, pool.Module{Name: s.name, Source: s.source})
	}
	p, err := pool.New(l.ctx, config)
	if err == nil {
		l.onClose(func() { p.Close() })
	}
	return p, err
}

// sharedPool gives the suite's pool for a script.
func (l *lab) sharedPool(size sizing, s script) (*pool.Pool, error) {
	return shared(l, fmt.Sprint("pool ", size, s.name), func() (*pool.Pool, error) { return l.newPool(size.config(), s) })
}

// funcOf gives the workload's function. Its console lines reach Go, as the peers' do.
func funcOf(p *pool.Pool, w *workload) pool.Func {
	if w.fn == "logs" {
		return p.Func(w.script.name, w.fn, pool.WithConsole(func(pool.ConsoleLine) {}))
	}
	return p.Func(w.script.name, w.fn)
}

func (l *lab) callStep(fn pool.Func, w *workload, s shape) step {
	args := w.args(s)
	if s == asJSON {
		checker := jsonChecker{workload: w}
		return func() (int, error) { return 1, checker.check(pool.Call[json.RawMessage](l.ctx, fn, args...)) }
	}
	call := pool.Call[any]
	if s == asStructs {
		call = w.structs.call
	}
	return func() (int, error) {
		result, err := call(l.ctx, fn, args...)
		return 1, w.check(s, result, err)
	}
}

func (l *lab) callRate(p *pool.Pool, w *workload, s shape, callers int) (float64, error) {
	return l.rate(callers, func(int) (step, error) { return l.callStep(funcOf(p, w), w, s), nil })
}

// poolMeter measures a rate on the suite's pool for the workload's script.
func poolMeter(size sizing, w *workload, how string, measure func(*lab, *pool.Pool) (float64, error)) meter {
	return meter{"denopool", fmt.Sprint(size, w.script.name, w.name, how), perSecond, func(l *lab) (float64, error) {
		p, err := l.sharedPool(size, w.script)
		if err != nil {
			return 0, err
		}
		return measure(l, p)
	}}
}

func poolCalls(size sizing, w *workload, s shape, callers int) meter {
	return poolMeter(size, w, fmt.Sprint(s, callers), func(l *lab, p *pool.Pool) (float64, error) {
		return l.callRate(p, w, s, callers)
	})
}

func poolBatch(size sizing, w *workload, s shape) meter {
	calls := slices.Repeat([][]any{w.args(s)}, batchSize)
	return poolMeter(size, w, fmt.Sprint(s, " batch"), func(l *lab, p *pool.Pool) (float64, error) {
		return l.rate(1, func(int) (step, error) {
			if s == asJSON {
				checker := jsonChecker{workload: w}
				return batchStep(l, funcOf(p, w), calls, func(r json.RawMessage, err error) error { return checker.check(r, err) }), nil
			}
			return batchStep(l, funcOf(p, w), calls, func(r any, err error) error { return w.check(s, r, err) }), nil
		})
	})
}

func batchStep[T any](l *lab, fn pool.Func, calls [][]any, check func(T, error) error) step {
	return func() (int, error) {
		results := pool.Batch[T](l.ctx, fn, calls)
		for _, result := range results {
			if err := check(result.Value, result.Err); err != nil {
				return 0, err
			}
		}
		return len(results), nil
	}
}

// streamStep reads one stream to its end, and checks each item by its position.
func streamStep[T any](l *lab, fn pool.Func, args []any, items int, check func(i int, item T) error) step {
	return func() (int, error) {
		count := 0
		for item, err := range pool.Stream[T](l.ctx, fn, args...) {
			if err == nil {
				err = check(count, item)
			}
			if err != nil {
				return 0, err
			}
			count++
		}
		if count != items {
			return 0, fmt.Errorf("the stream had %d items, not %d", count, items)
		}
		return count, nil
	}
}

// generators repeat any function of a script. What it throws is yielded as text.
const generators = `
function* repeat(name, args, n) {
  for (var f = globalThis[name]; n--;) try { yield f(...args); } catch (error) { yield error.message; }
}
async function* repeatAsync(name, args, n) {
  for (var f = globalThis[name]; n--;) yield f(...args);
}`

func poolStream(w *workload) meter {
	streamed := *w
	streamed.script = script{w.script.name + " streams", w.script.source + generators}
	generator := "repeat"
	if w.fn == "awaits" {
		generator = "repeatAsync"
	}
	return poolMeter(byDefault, &streamed, "stream", func(l *lab, p *pool.Pool) (float64, error) {
		fn := p.Func(streamed.script.name, generator, pool.WithConsole(func(pool.ConsoleLine) {}))
		return l.rate(1, func(int) (step, error) {
			return streamStep(l, fn, []any{w.fn, w.values, streamItems}, streamItems, func(_ int, item any) error {
				if w.throws != "" && item == w.throws {
					return nil
				}
				return w.check(asValues, item, nil)
			}), nil
		})
	})
}
