package integration_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

// scriptPool returns a pool of one worker that holds the given modules.
func scriptPool(t *testing.T, modules ...pool.Module) *pool.Pool {
	t.Helper()
	p, err := pool.New(t.Context(), pool.Config{MaxSize: 1, EvaluationTimeout: patience, Modules: modules})
	require.NoError(t, err)
	t.Cleanup(func() { p.Close() })
	return p
}

// inBothRealms runs check on an empty worker, whose first script shares Deno's realm, and on one that has a script
// already, so that the next gets a context.
func inBothRealms(t *testing.T, used *pool.Pool, check func(*testing.T, *pool.Pool)) {
	t.Helper()
	t.Run("first", func(t *testing.T) { check(t, scriptPool(t)) })
	t.Run("later", func(t *testing.T) { check(t, used) })
}

func usedPool(t *testing.T) *pool.Pool {
	t.Helper()
	return scriptPool(t, pool.Module{Name: "first", Source: "function first() {}"})
}

func scriptJSON(t *testing.T, p *pool.Pool, module, name string, args ...any) string {
	t.Helper()
	result, err := pool.Call[json.RawMessage](t.Context(), p.Func(module, name), args...)
	require.NoError(t, err)
	return string(result)
}

func scriptFailure(t *testing.T, err error) *pool.RuntimeError {
	t.Helper()
	var failure *pool.RuntimeError
	require.ErrorAs(t, err, &failure)
	return failure
}

func TestScriptForms(t *testing.T) {
	const umd = `(function (root, make) {
		if (typeof exports === "object") module.exports = make();
		else if (typeof define === "function" && define.amd) define(make);
		else root.Lib = make();
	})(this, function () { return { next: function (n) { return n + 1 } } });`
	used := usedPool(t)
	// Each function is called with 1, and must give 2.
	for _, form := range []struct{ name, file, fn, source string }{
		{"named export", "s.js", "f", `export const f = (n) => n + 1`},
		{"default object", "s.js", "f", `export default { step: 1, f(n) { return n + this.step } }`},
		{"default function by its name", "s.js", "f", `export default function f(n) { return n + 1 }`},
		{"default function by the module's name", "s.js", "subject", `export default (n) => n + 1`},
		{"export called then", "s.js", "then", `export function then(n) { return n + 1 }`},
		{"top-level await", "s.js", "f", `const step = await Promise.resolve(1); function f(n) { return n + step }`},
		{"module without exports", "s.js", "f", `import { sep } from "path"; function f(n) { return n + sep.length }`},
		{"module is strict", "s.js", "f", `export function f() { try { leaked = 1 } catch { return 2 } }`},
		{"module has no module", "s.js", "f", `export const f = () => typeof module === "undefined" ? 2 : 0`},
		{"export in a comment", "s.js", "f", "/*\nexport x\n*/ step = 1; function f(n) { return n + step }"},
		{"export in a template", "s.js", "f", "text = `\nexport x`; function f(n) { return n + 1 }"},
		{"module.exports", "s.js", "f", `module.exports = { f: (n) => n + 1 }`},
		{"module.exports function", "s.js", "f", `module.exports = function f(n) { return n + 1 }`},
		{"exports", "s.cjs", "f", `exports.f = (n) => n + 1; if (require.main === module) throw new Error("main")`},
		{"compiled default export", "s.js", "f", `exports.__esModule = true; exports.default = { f: (n) => n + 1 }`},
		{"top-level return", "s.js", "f", `exports.f = (n) => n + 1; return; exports.f = null`},
		{"UMD", "s.js", "next", umd},
		{"UMD by its global", "s.js", "f", umd + `function f(n) { return Lib.next(n) }`},
		{"declaration beside exports", "s.js", "f", `function f(n) { return n + 1 } module.exports = { g() {} }`},
		{"var", "s.js", "f", `var a = 1, f = function (n) { return n + a }`},
		{"const", "s.js", "f", `"use strict"; const f = (n) => n + 1`},
		{"implicit global", "s.js", "f", `f = function (n) { with ({ a: 01 }) return n + a }`},
		{"functions are globals", "s.js", "f", `function g(n) { return n + 1 } function f(n) { return this["g"](n) }`},
		{"non-ASCII name", "s.js", "größer", `const größer = (n) => n + 1`},
		{"object", "s.js", "a.b.f", `var a = { b: { step: 1, f(n) { return n + this.step } } }`},
		{"instance", "s.js", "driver.f", `class D { #step = 1; f(n) { return n + this.#step } } const driver = new D()`},
		{"BOM, shebang, CRLF", "s.js", "f", "\ufeff#!/usr/bin/env node\r\nfunction f(n) {\r\n return n + 1\r\n}\r\n"},
		{"BOM, shebang in a module", "s.js", "f", "\ufeff#!/usr/bin/env node\nexport const f = (n) => n + 1 // end"},
		{"TypeScript module", "s.ts", "f", `import { T } from "./types"; enum E { A = 1 } export const f = (n: T) => n + E.A`},
		{"TypeScript script", "s.ts", "f", `function f(n: number): number { return n + 1 }`},
		{"TypeScript without a file name", "", "f", `export const f = (n: number) => n + 1`},
		{"function called process", "s.js", "process", `function process(n) { return n + require("path").sep.length }`},
		{"const called fetch", "s.js", "fetch", `const fetch = (n) => n + 1`},
		{"const called TextDecoder", "s.js", "TextDecoder", `const TextDecoder = (n) => n + 1`},
		{"const called URL", "s.js", "f", `const URL = "a"; function f(n) { return n + Buffer.from(URL).length }`},
		{"var called crypto", "s.js", "f", `var crypto = require("crypto"), self = 1; f = () => crypto.randomBytes(1).length + self`},
		{"own polyfill", "s.js", "f", `Number.prototype.next = function () { return this + 1 }; f = (n) => n.next()`},
		{"test for a global context", "s.js", "f", `function f() { return typeof context === "undefined" ? 2 : 0 }`},
	} {
		t.Run(form.name, func(t *testing.T) {
			inBothRealms(t, used, func(t *testing.T, p *pool.Pool) {
				require.NoError(t, p.Register(t.Context(), pool.Module{Name: "subject", Filename: form.file, Source: form.source}))
				assert.Equal(t, "2", scriptJSON(t, p, "subject", form.fn, 1))
				assert.Contains(t, p.Functions("subject"), form.fn)
			})
		})
	}
}

func TestScriptFacilities(t *testing.T) {
	truths := []string{
		`Buffer.from("hi").toString("hex") === "6869"`,
		`Buffer.alloc(1) instanceof Uint8Array && Buffer.alloc(1).buffer instanceof ArrayBuffer`,
		`!(Buffer.alloc(1) instanceof class extends Uint8Array {})`,
		`new TextEncoder().encode("é").constructor === Uint8Array`,
		`structuredClone({ a: new Map([[1, []]]) }).a.get(1).constructor === Array`,
		`await Promise.try(() => new URL("x")).catch((error) => error instanceof TypeError)`,
		`crypto.subtle.digest("SHA-256", new Uint8Array(1)).then((hash) => hash instanceof ArrayBuffer)`,
		`new Intl.NumberFormat("de").format(1234.5) === "1.234,5"`,
		`WebAssembly.validate(Buffer.from("0061736d01000000", "hex"))`,
		`require("crypto").createHash("md5").update(new Uint8Array(0)).digest("hex").startsWith("d41d8cd9")`,
		`require("node:zlib").gunzipSync(require("zlib").gzipSync("a")).toString() === "a"`,
		`(await import("util")).format("%d", 1) === "1" && (await import("node:buffer")).Buffer === Buffer`,
		`await Promise.try(() => require("absent")).catch((error) => error.code === "MODULE_NOT_FOUND")`,
		`await import("file:///absent.js").catch((error) => error.name === "NotCapable")`,
		`(await import("data:text/javascript,export default 1")).default === 1`,
		`process.env.NODE_ENV === undefined && Object.keys(process.env).length === 0`,
		`self === globalThis && global === globalThis && log === console.log`,
		`({ __proto__: null }).__proto__ === undefined && [].__proto__ === Array.prototype`,
		`list instanceof Array && list.constructor === Array && list[0].constructor === Object`,
	}
	source := "const checks = ["
	for _, truth := range truths {
		source += fmt.Sprintf("async (list) => %s,\n", truth)
	}
	source += "]; function check(i, list) { return checks[i](list) }"
	inBothRealms(t, usedPool(t), func(t *testing.T, p *pool.Pool) {
		require.NoError(t, p.Register(t.Context(), pool.Module{Name: "subject", Source: source}))
		for i, truth := range truths {
			assert.Equal(t, "true", scriptJSON(t, p, "subject", "check", i, []any{map[string]int{}}), truth)
		}
	})
}

func TestScriptContextInEveryForm(t *testing.T) {
	const body = `(n) { this.context.cache.set("n", n); return this.context.cache.get("n") + this.one() }`
	used := usedPool(t)
	for source, name := range map[string]string{
		`function one() { return 1 } function f` + body:                 "f",
		`export function one() { return 1 } export function f` + body:   "f",
		`export default Object.freeze({ one: () => 1, f` + body + ` })`: "f",
		`module.exports = { one: () => 1, f` + body + ` }`:              "f",
		`const driver = { one: () => 1, f` + body + ` }`:                "driver.f",
	} {
		inBothRealms(t, used, func(t *testing.T, p *pool.Pool) {
			require.NoError(t, p.Register(t.Context(), pool.Module{Name: "subject", Source: source}))
			assert.Equal(t, "2", scriptJSON(t, p, "subject", name, 1), source)
		})
	}
}

func TestOnlyAScriptsOwnFunctionsAreCallable(t *testing.T) {
	const common = `const fs = require("fs"), all = globalThis, n = 1, o = { list: [] }; function f() { var process = 1 }`
	used := usedPool(t)
	for _, source := range []string{common, common + "\nexport { f }"} {
		inBothRealms(t, used, func(t *testing.T, p *pool.Pool) {
			require.NoError(t, p.Register(t.Context(), pool.Module{Name: "subject", Source: source}))
			assert.Equal(t, []string{"f"}, p.Functions("subject"))
			for _, name := range []string{
				"eval", "require", "fetch", "Deno.exit", "process.exit", "this.eval", "globalThis.eval", "all.eval", "toString",
				"constructor", "f.constructor", "f.call", "o.toString", "o.__proto__.toString", "o.list.map", "fs.readFileSync",
				"module.require", "n", "f()", "f;f", "", ".", " lookup", "$denopool",
			} {
				_, err := pool.Call[any](t.Context(), p.Func("subject", name))
				assert.ErrorIs(t, err, pool.ErrNoFunction, name)
			}
		})
	}
}
