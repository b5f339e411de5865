package pool_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

func TestWhatACallLeavesBehindHarmsNoOther(t *testing.T) {
	for name, test := range map[string]struct {
		body     string
		restarts map[string]uint64
		err      error
	}{
		"timer":               {body: `setTimeout(spin, 5); setInterval(spin, 5); setImmediate(spin)`},
		"rejection":           {body: `Promise.reject(new Error("unheard"))`},
		"short work":          {body: `crypto.subtle.digest("SHA-256", new Uint8Array(1))`},
		"standard output":     {body: `Deno.stdout.writeSync(new Uint8Array([0xc1, 0, 0, 0, 9])); await Deno.stdout.write(new Uint8Array(9e4).fill(0xc1))`},
		"process.stdout":      {body: `process.stdout.write("a\n"); process.stderr.write("b")`},
		"unreferenced timers": {body: `AbortSignal.timeout(10).onabort = spin; (await import("node:timers")).setTimeout(spin, 10).unref()`},
		"untracked timer":     {body: `(await import("node:timers/promises")).setTimeout(500).then(spin)`, restarts: map[string]uint64{"leftover_work": 1}},
		"microtask spinning":  {body: `Promise.resolve().then(() => 0).then(() => 0).then(spin)`, restarts: map[string]uint64{"timeout": 1}, err: pool.ErrTimeout},
		"patches": {body: `Promise.prototype.then = Map.prototype.get = Array.prototype.push = Function.prototype.call = Reflect.apply =
			Array.prototype[Symbol.iterator] = DataView.prototype.getUint32 = performance.now = Deno.stdout.writeSync = () => { throw 1 }`},
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, pool.Config{MaxSize: 1, Modules: []pool.Module{{Name: "other", Source: toolbox}}},
				toolbox+`export async function litter() { `+test.body+`; return 1 }`)
			_, err := pool.Call[int](t.Context(), p.Func("m", "litter", pool.WithTimeout(time.Second)))
			assert.ErrorIs(t, err, test.err)
			assert.Equal(t, 2, must[int](t, p.Func("other", "sleep"), 30, 2))
			if test.restarts != nil {
				assert.Equal(t, test.restarts, p.Stats().Restarts)
			} else if name != "short work" { // A busy machine may not finish it in time.
				assert.Empty(t, p.Stats().Restarts)
			}
		})
	}
}

func TestUncaughtErrorsAreLoggedAgainstTheirCall(t *testing.T) {
	var log logBook
	p := start(t, pool.Config{MaxSize: 1, Logger: log.logger()}, toolbox+`
		export function unheard() { Promise.reject(new Error("first")); return 1 }
		import { setTimeout as delay } from "node:timers/promises";
		export function lurking() { delay(20, 0, { ref: false }).then(() => { throw new Error("second") }); return 1 }
		export const stuck = () => new Promise(() => setTimeout(() => { throw new RangeError("third") }));`)

	must[int](t, p.Func("m", "unheard"))
	must[int](t, p.Func("m", "lurking"))
	must[any](t, p.Func("m", "sleep"), 60, 0)
	assert.Equal(t, "third", failure(t, pool.ErrThrown, p.Func("m", "stuck")).Message, "nothing else could end the call")

	assert.Regexp(t, `func=unheard .*first`, log.String())
	assert.Regexp(t, `after its call had ended.*func=lurking .*second`, log.String())
	assert.NotContains(t, log.String(), "func=sleep")
}

func TestConsoleLinesArriveWhileTheCallRuns(t *testing.T) {
	g := newGate()
	var log logBook
	p := start(t, pool.Config{HostFuncs: g.funcs(), Logger: log.logger()}, `
		console.log("loading");
		export function talk() {
			log("a %d", 1, { b: [2] }); console.debug("d"); console.info("i"); console.warn("w"); console.error("e\x1b[2J");
			Deno.stdout.writeSync(new TextEncoder().encode("raw\n"));
			gate();
		}`)
	lines := make(chan string, 10)
	call := pool.Start[any](t.Context(), p.Func("m", "talk", pool.WithConsole(func(line pool.ConsoleLine) {
		lines <- line.Func + " " + line.Level + " " + line.Text
	})))
	for _, want := range []string{"log a 1 { b: [ 2 ] }", "debug d", "info i", "warn w", "error e\x1b[2J", "log raw"} {
		assert.Equal(t, "talk "+want, <-lines)
	}
	assert.False(t, call.Ready())
	g.open()
	_, err := call.Wait()
	require.NoError(t, err)

	must[any](t, p.Func("m", "talk"))
	assert.Contains(t, log.String(), `module=m func="" worker=1 text=loading`)
	assert.Contains(t, log.String(), `[WARN]  console: module=m func=talk worker=1 text=w`)
	assert.NotContains(t, log.String(), "\x1b")
}

func TestConsoleFormatsAsDenoDoes(t *testing.T) {
	p := start(t, pool.Config{}, `export function f() {
		console.log("a", 1.5, true, 0, "%d"); console.log(-0, 2n, null); console.log("%s!", "b"); console.log();
		console.group("g"); console.info("in"); console.groupEnd(); console.assert(false, "x");
	}`)
	var lines []string
	must[any](t, p.Func("m", "f", pool.WithConsole(func(line pool.ConsoleLine) { lines = append(lines, line.Level+"|"+line.Text) })))
	assert.Equal(t, []string{"log|a 1.5 true 0 %d", "log|-0 2n null", "log|b!", "log|", "log|g", "info|  in", "error|Assertion failed: x"}, lines)
}

func TestConsoleOutputIsCutWithANotice(t *testing.T) {
	p := start(t, pool.Config{MaxConsoleBytes: 1000}, `
		export function many() { for (let i = 0; i < 1e5; i++) console.log("é"); return 1 }
		export function huge() { console.log("x".repeat(3e7)); return 1 }
		export function raw() { for (let i = 0; i < 100; i++) Deno.stdout.writeSync(new Uint8Array(1e4).fill(65)); return 1 }`)
	for _, name := range []string{"many", "huge", "raw"} {
		var lines []string
		must[int](t, p.Func("m", name, pool.WithConsole(func(line pool.ConsoleLine) { lines = append(lines, line.Text) })))
		assert.Contains(t, lines[len(lines)-1], "console output cut", name)
		assert.InDelta(t, 1000, len(strings.Join(lines[:len(lines)-1], "\n")), 3, name)
	}
}

func TestPanickingConsoleReceiverFailsNothing(t *testing.T) {
	p := start(t, pool.Config{}, `export function f() { console.log(1); return 2 }`)
	assert.Equal(t, 2, must[int](t, p.Func("m", "f", pool.WithConsole(func(pool.ConsoleLine) { panic("oops") }))))
}
