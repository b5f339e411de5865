package integration_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

func TestStacksShowOnlyTheUsersFrames(t *testing.T) {
	const body = "function inner() {\n  throw new Error('no');\n}\nfunction f() { return [1].map(inner) }\n"
	used := usedPool(t)
	for _, form := range []struct{ name, file, source string }{
		{"classic", "my dir/é (1).js", "\n" + body},
		{"CRLF and shebang", "s.js", strings.ReplaceAll("\ufeff#!/bin/node\n"+body, "\n", "\r\n")},
		{"module", "s.js", "export { f }\n" + body},
		{"module with imports", "s.js", "import 'node:path'\n" + body},
		{"TypeScript", "s.ts", "enum E { A, B } interface I { a: 1 }\n" + body},
	} {
		t.Run(form.name, func(t *testing.T) {
			inBothRealms(t, used, func(t *testing.T, p *pool.Pool) {
				require.NoError(t, p.Register(t.Context(), pool.Module{Name: "subject", Filename: form.file, Source: form.source}))
				_, err := pool.Call[any](t.Context(), p.Func("subject", "f"))
				failure := scriptFailure(t, err)
				assert.Equal(t, []any{form.file, 3, 9}, []any{failure.File, failure.Line, failure.Column})
				assert.Equal(t, "Error: no\n    at inner ("+form.file+":3:9)\n    at f ("+form.file+":5:27)",
					strings.ReplaceAll(failure.Stack, "Module.f", "f"))
			})
		})
	}
}

func TestEachErrorBringsItsOwnStack(t *testing.T) {
	const source = `function f(message, deep) { if (deep) f(message); throw new Error(message) }
function formatted() { Error.prepareStackTrace = (error) => "my own: " + error.message; f("no") }
function hidden() { throw Object.defineProperty(new Error("no"), "stack", { get() { throw 1 } }) }
function bare() { throw Object.assign(Object.create(null), { message: "no", stack: "given" }) }`
	inBothRealms(t, usedPool(t), func(t *testing.T, p *pool.Pool) {
		require.NoError(t, p.Register(t.Context(), pool.Module{Name: "subject", Filename: "s.js", Source: source}))
		thrown := func(name string, args ...any) *pool.RuntimeError {
			_, err := pool.Call[any](t.Context(), p.Func("subject", name), args...)
			return scriptFailure(t, err)
		}
		assert.Equal(t, "Error: one\n    at f (s.js:1:57)", thrown("f", "one").Stack)
		assert.Equal(t, "Error: two\nlines\n    at f (s.js:1:57)", thrown("f", "two\nlines").Stack)
		assert.Equal(t, "Error: one\n    at f (s.js:1:57)\n    at f (s.js:1:39)", thrown("f", "one", true).Stack)
		assert.Equal(t, "given", thrown("bare").Stack)
		assert.Equal(t, pool.KindThrown, thrown("hidden").Kind)
		assert.Equal(t, "my own: no", thrown("formatted").Stack)
	})
}

func TestScriptsThatDoNotLoad(t *testing.T) {
	used := usedPool(t)
	for _, broken := range []struct {
		name, file, source string
		kind               pool.Kind
		line               int
		message            string
	}{
		{"classic syntax", "s.js", "with (a) b = 010\n\nlet = ;", pool.KindCompile, 3, "Unexpected token ';'"},
		{"module syntax", "s.js", "export const a = 1\n\nconst = ;", pool.KindCompile, 3, "Unexpected token '='"},
		{"redeclaration", "s.js", "export let a\nlet a", pool.KindCompile, 2, "already been declared"},
		{"unfinished", "s.js", "export function f() {\n", pool.KindCompile, 2, "Unexpected end of input"},
		{"types in JavaScript", "s.js", "\nlet a: number", pool.KindCompile, 2, "Unexpected token ':'"},
		{"TypeScript syntax", "s.ts", "\nlet a: = 1", pool.KindCompile, 2, "Unexpected token"},
		{"classic throw", "s.js", "\nJSON.parse('{')", pool.KindLoad, 2, "JSON"},
		{"module throw", "s.js", "export {}\nJSON.parse('{')", pool.KindLoad, 2, "JSON"},
		{"import", "s.js", "\nimport { z } from 'zod'", pool.KindLoad, 2, "denopool bundle"},
		{"import of a URL", "s.js", "export * from 'file:///absent.js'", pool.KindLoad, 1, "denopool bundle"},
		{"require", "s.js", "\nrequire('./util')", pool.KindLoad, 2, "denopool bundle"},
		{"missing export", "s.js", "import { absent } from 'node:path'", pool.KindLoad, 0, "absent"},
	} {
		t.Run(broken.name, func(t *testing.T) {
			inBothRealms(t, used, func(t *testing.T, p *pool.Pool) {
				failure := scriptFailure(t, p.Register(t.Context(), pool.Module{Name: "m", Filename: broken.file, Source: broken.source}))
				assert.Equal(t, []any{broken.kind, broken.file, broken.line}, []any{failure.Kind, failure.File, failure.Line})
				assert.Contains(t, failure.Message, broken.message)
			})
		})
	}
}

func TestPrintedErrorsShowTheUsersFile(t *testing.T) {
	p := scriptPool(t, pool.Module{Name: "m", Filename: "s.js", Source: "export function f() {\n  console.log(new Error('no'), '\\n    at 10:30:00')\n}"})
	var printed string
	_, err := pool.Call[any](t.Context(), p.Func("m", "f", pool.WithConsole(func(line pool.ConsoleLine) { printed = line.Text })))
	require.NoError(t, err)
	assert.Equal(t, "Error: no\n    at Module.f (s.js:2:15)\n    at 10:30:00", printed)
}

func TestScriptThatAwaitsForEverTimesOut(t *testing.T) {
	for _, imports := range []string{"", "import 'node:path';"} {
		_, err := pool.New(t.Context(), pool.Config{
			EvaluationTimeout: 500 * time.Millisecond,
			Modules:           []pool.Module{{Name: "m", Source: imports + "await new Promise(() => {})"}},
		})
		assert.ErrorIs(t, err, pool.ErrLoad)
		assert.ErrorIs(t, err, pool.ErrTimeout)
	}
}
