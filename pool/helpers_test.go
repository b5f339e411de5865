package pool_test

import (
	"bytes"
	"context"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/denopool/denopool/pool"
)

// patience bounds each wait for an event. It is never waited out by a test that passes.
const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// toolbox is the module "m" of most tests.
const toolbox = `
let count = 0;
const born = crypto.randomUUID();
export const add = (a, b) => a + b;
export const echo = (value) => value;
export const next = () => ++count;
export const who = () => born;
export const sleep = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));
export function fail() { throw Object.assign(new TypeError("no stock"), { code: "E42" }); }
export function spin() { for (;;); }
export function act(how, value) {
  if (how === "spin") for (;;);
  if (how === "exit") Deno.exit(3);
  if (how === "throw") throw new Error("thrown " + value);
  if (how === "gate") gate();
  return value;
}
`

// start returns a pool that closes with the test. Its module "m" is source.
func start(t *testing.T, config pool.Config, source string) *pool.Pool {
	t.Helper()
	config.Modules = append([]pool.Module{{Name: "m", Filename: "m.js", Source: source}}, config.Modules...)
	p, err := pool.New(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

// must calls a function that is expected to succeed.
func must[T any](t *testing.T, fn pool.Func, args ...any) T {
	t.Helper()
	result, err := pool.Call[T](t.Context(), fn, args...)
	require.NoError(t, err)
	return result
}

// failure calls a function that is expected to fail as sentinel says.
func failure(t *testing.T, sentinel error, fn pool.Func, args ...any) pool.RuntimeError {
	t.Helper()
	_, err := pool.Call[any](t.Context(), fn, args...)
	return *asRuntimeError(t, sentinel, err)
}

func asRuntimeError(t *testing.T, sentinel, err error) *pool.RuntimeError {
	t.Helper()
	require.ErrorIs(t, err, sentinel)
	var runtimeError *pool.RuntimeError
	require.ErrorAs(t, err, &runtimeError)
	return runtimeError
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, time.Millisecond)
}

// warmUp runs a function until the pool writes its calls ahead.
func warmUp(t *testing.T, fn pool.Func, args ...any) {
	t.Helper()
	for range 50 {
		must[any](t, fn, args...)
	}
}

// gate is a host function at which calls wait until the test lets them through.
type gate struct{ arrivals, passes chan struct{} }

func newGate() gate { return gate{make(chan struct{}, 1000), make(chan struct{})} }

func (g gate) funcs() map[string]pool.HostFunc {
	return map[string]pool.HostFunc{"gate": func(ctx context.Context) {
		g.arrivals <- struct{}{}
		select {
		case <-g.passes:
		case <-ctx.Done():
		}
	}}
}

func (g gate) await(t *testing.T, calls int) {
	t.Helper()
	for range calls {
		select {
		case <-g.arrivals:
		case <-time.After(patience):
			require.FailNow(t, "no call came to the gate")
		}
	}
}

func (g gate) open() { close(g.passes) }

// logBook collects what a pool logs.
type logBook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBook) logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Output: &b.text, Mutex: &b.mu})
}

func (b *logBook) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func holdAtGate(t *testing.T, p *pool.Pool, g gate, module string, n int) (calls []*pool.Pending[int]) {
	t.Helper()
	for i := range n {
		calls = append(calls, pool.Start[int](t.Context(), p.Func(module, "act"), "gate", i))
	}
	g.await(t, n)
	return calls
}

func failures(calls []*pool.Pending[int]) (errs []error) {
	for _, call := range calls {
		if _, err := call.Wait(); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}
