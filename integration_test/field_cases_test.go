package integration_test

// Faults that people meet when they run users' JavaScript from a host program, one case for each kind.

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

func TestFieldCasesOverLines(t *testing.T) {
	const anything = ""
	for _, c := range []struct {
		name, source, flags string
		lines               []string
		want                []string // the result, or "kind: part of the message"
		stderr              string
	}{
		{name: "sloppy mode", source: `SCALE = 10; function f(n) { for (i = 0; i < 2; i++) n *= SCALE; return n }`,
			lines: []string{"3"}, want: []string{"300"}},
		{name: "top-level const", source: `const k = 2; function f(n) { return n * k }`,
			lines: []string{"1", "2", "3"}, want: []string{"2", "4", "6"}},
		{name: "named export", source: "\ufeffexport const f = (n) => n + 1\r\n", lines: []string{"1"}, want: []string{"2"}},
		{name: "default export", source: `const f = (n) => n + 1; export default { f }`, lines: []string{"1"}, want: []string{"2"}},
		{name: "module.exports", source: `const f = (n) => n + 1; module.exports = { f }`, lines: []string{"1"}, want: []string{"2"}},
		{name: "exports", source: `exports.f = (n) => n + 1`, lines: []string{"1"}, want: []string{"2"}},
		{name: "function beside exports", source: `function f(n) { return n + 1 } export function g() {}`,
			lines: []string{"1"}, want: []string{"2"}},
		{name: "another name", source: `function Parse(b) {}`,
			lines: []string{"1"}, want: []string{`no_function: "f" is not a function of this module; it has Parse`}},
		{name: "timers", source: `async function f() { await new Promise((r) => setTimeout(r, 20)); return "up" }`,
			lines: []string{"0"}, want: []string{`"up"`}},
		{name: "text and bytes", source: `function f(s) { return new TextEncoder().encode(s).length }`,
			lines: []string{`"né"`}, want: []string{"3"}},
		{name: "async throw", source: `async function f() { throw new RangeError("too cold") }`,
			lines: []string{"0"}, want: []string{"thrown: too cold"}},
		{name: "busy loop after an await", source: `async function f(spin) { await 0; while (spin); return "ok" }`,
			flags: "--timeout 1s", lines: []string{"true", "false"}, want: []string{"timeout: 1s", `"ok"`}},
		{name: "start-up is not charged", source: `function f() { return 1 }`, flags: "--timeout 200ms --max-executions 1000",
			lines: strings.Fields(strings.Repeat("0 ", 5000)), want: strings.Fields(strings.Repeat("1 ", 5000))},
		{name: "memory", source: `function f(n) { const a = []; while (a.length < n) a.push(new Array(1e5).fill(0)); return a.length }`,
			flags: "--memory 64MiB", lines: []string{"1e9", "2"}, want: []string{"memory: memory", "2"}},
		{name: "throw from a callback", source: `function f(n) { if (n === 1) setTimeout(() => { throw new Error("late") }, 0); return n }`,
			lines: []string{"1", "2", "3"}, want: []string{anything, "2", "3"}},
		{name: "promise nobody awaits", source: `async function f(n) {
				if (n === 1) setTimeout(() => Promise.reject(new Error("old")), 30);
				await new Promise((r) => setTimeout(r, 20)); return n }`,
			lines: []string{"1", "2"}, want: []string{anything, "2"}},
		{name: "NaN and undefined", source: `function f() { return { t: 0 / 0, ok: 1, gone: undefined, at: new Date(0) } }`,
			lines: []string{"0"}, want: []string{`{"t":null,"ok":1,"at":"1970-01-01T00:00:00.000Z"}`}},
		{name: "BigInt", source: `function f() { return 2n ** 60n }`, lines: []string{"0"}, want: []string{"1152921504606846976"}},
		{name: "printing", source: `function f() { console.log('{"result":9}'); return 1 }`,
			lines: []string{"0"}, want: []string{"1"}, stderr: `{"result":9}`},
		{name: "printing at load time", source: `console.log("loading"); function f() { return 1 }`,
			lines: []string{"0"}, want: []string{"1"}, stderr: "loading"},
		{name: "printing a megabyte", source: `function f() { console.log("x".repeat(1 << 20)); return 1 }`,
			lines: []string{"0"}, want: []string{"1"}, stderr: strings.Repeat("x", 1<<20)},
		{name: "writing to standard output", source: `function f() { Deno.stdout.writeSync(Buffer.from("raw\n")); process.stdout.write("node\n"); return 1 }`,
			lines: []string{"0", "0"}, want: []string{"1", "1"}, stderr: "raw"},
	} {
		t.Run(c.name, func(t *testing.T) {
			args := append([]string{"run", tempFile(t, "s.js", c.source), "f", "--each", "--workers", "1"}, strings.Fields(c.flags)...)
			got := denopoolWithInput(t, strings.Join(c.lines, "\n"), args...)
			answers := runAnswers(t, got.Stdout)
			require.Len(t, answers, len(c.want), got.Stderr)
			for i, want := range c.want {
				if kind, message, isError := strings.Cut(want, ": "); isError {
					require.NotNil(t, answers[i].Error)
					assert.Equal(t, kind, answers[i].Error.Kind)
					assert.Contains(t, answers[i].Error.Message, message)
				} else if want != anything {
					require.Equal(t, want, string(answers[i].Result), "%+v", answers[i].Error)
				}
			}
			assert.True(t, strings.Contains(got.Stderr, c.stderr), "stderr: %.200s", got.Stderr)
		})
	}
}

func TestFieldCaseReloadMeetsNoEarlierDeclaration(t *testing.T) {
	p := scriptPool(t, pool.Module{Name: "other", Source: `const k = 9; function f(n) { return n * k }`})
	for k := range 3 {
		require.NoError(t, p.Register(t.Context(), pool.Module{Name: "m", Source: fmt.Sprintf(`const k = %d; function f(n) { return n * k }`, k)}))
		assert.Equal(t, fmt.Sprint(k), scriptJSON(t, p, "m", "f", 1))
	}
	assert.Equal(t, "9", scriptJSON(t, p, "other", "f", 1))
}

func TestFieldCaseOneWorkerDies(t *testing.T) {
	p, err := pool.New(t.Context(), pool.Config{MinSize: 4, MaxSize: 4, Modules: []pool.Module{{Name: "m", Source: `
		async function f() {
			console.log(Deno.pid);
			while (!this.context.cache.get("go")) await new Promise((r) => setTimeout(r, 5));
		}
		function release() { this.context.cache.set("go", true) }`}}})
	require.NoError(t, err)
	defer p.Close()
	pids, outcomes := make(chan string, 4), make(chan error, 4)
	fn := p.Func("m", "f", pool.WithConsole(func(line pool.ConsoleLine) { pids <- line.Text }))
	var pid int
	for range 4 {
		go func() {
			_, err := pool.Call[any](t.Context(), fn)
			outcomes <- err
		}()
		_, err = fmt.Sscan(<-pids, &pid)
		require.NoError(t, err)
	}
	victim, err := os.FindProcess(pid)
	require.NoError(t, err)
	require.NoError(t, victim.Kill())

	require.ErrorIs(t, <-outcomes, pool.ErrCrashed)
	scriptJSON(t, p, "m", "release")
	assert.NoError(t, errors.Join(<-outcomes, <-outcomes, <-outcomes))
	assert.Eventually(t, func() bool { return len(p.Workers()) == 4 }, patience, pollInterval)
}

func TestFieldCaseManyGoroutines(t *testing.T) {
	p, err := pool.New(t.Context(), pool.Config{Modules: []pool.Module{{Name: "m", Source: `function f(n) { return n }`}}})
	require.NoError(t, err)
	defer p.Close()
	var callers sync.WaitGroup
	for n := range 50 {
		callers.Go(func() {
			got, err := pool.Call[int](t.Context(), p.Func("m", "f"), n)
			assert.NoError(t, err)
			assert.Equal(t, n, got)
		})
	}
	callers.Wait()
}

func TestFieldCaseLargeIntegers(t *testing.T) {
	p := scriptPool(t, pool.Module{Name: "m", Source: `function f(v) { return v } function g() { return 2n ** 60n }`})
	exact, err := pool.Call[int64](t.Context(), p.Func("m", "f"), int64(9007199254740993))
	require.NoError(t, err)
	assert.Equal(t, int64(9007199254740993), exact)
	_, err = pool.Call[int32](t.Context(), p.Func("m", "g"))
	assert.ErrorIs(t, err, pool.ErrValue)
	assert.ErrorContains(t, err, "int32")
}

func TestFieldCaseBrokenScript(t *testing.T) {
	p := scriptPool(t)
	err := p.Register(t.Context(), pool.Module{Name: "m", Filename: "user.js", Source: "// one\n// two\nlet = ;"})
	failure := scriptFailure(t, err)
	assert.Equal(t, []any{pool.KindCompile, "SyntaxError", "user.js", 3}, []any{failure.Kind, failure.Name, failure.File, failure.Line})
	assert.Empty(t, p.Stats().Restarts)
}

func TestFieldCaseErrorDetails(t *testing.T) {
	p := scriptPool(t, pool.Module{Name: "m", Filename: "user.js",
		Source: `function f() { throw Object.assign(new TypeError("no stock"), { code: "E42" }) }`})
	_, err := pool.Call[any](t.Context(), p.Func("m", "f"))
	failure := scriptFailure(t, err)
	assert.Equal(t, []any{"TypeError", "no stock", "E42"}, []any{failure.Name, failure.Message, failure.Fields["code"]})
	assert.Contains(t, failure.Stack, "user.js:1:36")
}

func TestFieldCaseBuildsWithoutCgo(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "go", "build", "../pool")
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH=arm64")
	output, err := cmd.CombinedOutput()
	assert.NoError(t, err, "%s", output)
}

func TestFieldCaseDenoDoesNotStart(t *testing.T) {
	fake := func(script string) string {
		path := tempFile(t, "deno", "#!/bin/sh\n"+script)
		require.NoError(t, os.Chmod(path, 0o700))
		return path
	}
	for deno, message := range map[string]string{
		filepath.Join(t.TempDir(), "absent"):                                   "absent",
		fake(`echo "no such flag" >&2; exit 1`):                                "no such flag",
		fake(`[ "$1" = run ] && exit 1; echo "deno 1.46.3 (stable, release)"`): "1.46.3",
	} {
		_, err := pool.New(t.Context(), pool.Config{Deno: deno})
		assert.ErrorIs(t, err, pool.ErrRuntime)
		assert.ErrorContains(t, err, message)
	}
}
