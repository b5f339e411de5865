package integration_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func bundleProject(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

func denopoolIn(t *testing.T, dir string, args ...string) outcome {
	t.Helper()
	cmd := command(t, args...)
	cmd.Dir = dir
	return finish(t, cmd)
}

func TestBundledScriptsKeepTheirFormAndPlaces(t *testing.T) {
	// Each f gives 2, and each fail throws from line 3 of lib/step.ts, called on line 2 of the script.
	const functions = "\nfunction fail() { step.fail() }\nfunction f() { return step.f(1) }\n"
	scripts := map[string]string{
		"module.js":     `import * as step from "../lib/step.ts"` + functions + "export { f, fail }",
		"unexported.js": `import * as step from "../lib/step.ts"` + functions,
		"await.mjs":     `const step = await import("../lib/step.ts")` + functions + "export default { f, fail }",
		"typed.ts":      `import step = require("../lib/step")` + functions + "export = { f, fail }",
		"classic.js":    `with ({}) step = require("../lib/step.ts"); if (!step) require("absent")` + functions,
		"common.cjs":    `const step = require("../lib/step.ts")` + functions + "module.exports = { f, fail }",
		"sloppy.js":     `import "./implicit.js"; import * as step from "../lib/step.ts"` + functions + "export { f, fail }",
	}
	files := map[string]string{
		"package.json": `{}`,
		"lib/step.ts": `import one from "npm:one@1"; import { zero } from "../data.json"; import { sep } from "path";
			export function f(n: number) { return n + one * sep.length + zero }
			export function fail(): never { throw new Error("no") }`,
		"data.json":                 `{"zero": 0}`,
		"node_modules/one/index.js": `"use strict"; module.exports = require("node:util").format("%d", 1).length`,
		"src/implicit.js":           `implicit = module.exports`,
	}
	for name, source := range scripts {
		files["src/"+name] = source
	}
	dir := bundleProject(t, files)
	for name := range scripts {
		t.Run(name, func(t *testing.T) {
			bundled := denopoolIn(t, dir, "bundle", "src/"+name)
			require.Zero(t, bundled.Code, bundled.Stderr)
			assert.Equal(t, outcome{Stdout: "2\n"}, denopool(t, "run", tempFile(t, "out.js", bundled.Stdout), "f"))

			failed := denopoolIn(t, dir, "run", "src/"+name, "fail")
			assert.Contains(t, failed.Stderr, "lib/step.ts:3:42)")
			assert.Contains(t, failed.Stderr, `3 |    export function fail(): never`)
			assert.Contains(t, failed.Stderr, "src/"+name+":2:24)")
		})
	}
}

func TestBundleExplainsWhatItCannotDo(t *testing.T) {
	outside := tempFile(t, "secret.json", `"hunter2"`)
	dir := bundleProject(t, map[string]string{
		"secret.json":     `"hunter2"`,
		"app/missing.js":  "\nimport 'absent'",
		"app/optional.js": "exports.f = () => require('absent')",
		"app/broken.js":   "import './syntax.js'",
		"app/syntax.js":   "export {}\nconst é = ;",
		"app/escape.js":   "export { default } from '../secret.json'",
		"app/computed.js": "import './comment.js'; export const f = (name) => import('../' + name + '.json')",
		"app/absolute.js": "export { default } from '" + filepath.ToSlash(outside) + "'",
		"app/legacy.js":   "function f() { return '\xb0C' }",
		"app/comment.js":  "// \xb0C\nfunction f() {}",
	})
	for _, c := range []struct {
		args    []string
		code    int
		message string
	}{
		{[]string{"app/missing.js"}, 1, `cannot find "absent" to bundle it: check the path, or install the package with npm (at app/missing.js:2:8)`},
		{[]string{"app/optional.js"}, 0, `warning: cannot find "absent"`},
		{[]string{"app/broken.js"}, 1, "(at app/syntax.js:2:11)\n    2 | const é = ;\n      |           ^"},
		{[]string{"app/escape.js"}, 1, "must be in the script's project"},
		{[]string{"app/computed.js"}, 1, "must be in the script's project"},
		{[]string{"app/absolute.js"}, 1, "use a relative path"},
		{[]string{"app/legacy.js"}, 1, "not UTF-8"},
		{[]string{"app/comment.js"}, 0, ""},
		{[]string{"app/absent.js"}, 1, "app/absent.js"},
		{[]string{"app/optional.js", "-o", "app/../app/optional.js"}, 2, "would overwrite"},
	} {
		got := denopoolIn(t, dir, append([]string{"bundle"}, c.args...)...)
		assert.Equal(t, c.code, got.Code, c.args)
		assert.Contains(t, got.Stderr, c.message)
		assert.NotContains(t, got.Stdout+got.Stderr, "hunter2")
	}
}
