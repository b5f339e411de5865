package integration_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

func TestScriptsDoNotShareNames(t *testing.T) {
	const source = `
		var declared; let lexical = 0;
		function count() { implicit = (globalThis.implicit ?? 0) + 1; declared = (declared ?? 0) + 1; return [implicit, declared, ++lexical] }`
	p := scriptPool(t,
		pool.Module{Name: "a", Source: source},
		pool.Module{Name: "b", Source: source},
		pool.Module{Name: "c", Source: `export const sees = () => [typeof implicit, typeof declared, typeof lexical, typeof count]`},
	)
	assert.Equal(t, "[1,1,1]", scriptJSON(t, p, "a", "count"))
	assert.Equal(t, "[2,2,2]", scriptJSON(t, p, "a", "count"))
	assert.Equal(t, "[1,1,1]", scriptJSON(t, p, "b", "count"))
	assert.JSONEq(t, `["undefined","undefined","undefined","undefined"]`, scriptJSON(t, p, "c", "sees"))
}

func TestPatchedBuiltInsStayInTheirScript(t *testing.T) {
	for name, patch := range map[string]string{
		"openly": `Array.prototype.map = JSON.stringify = Promise.prototype.then = Map = TextEncoder = null`,
		// Nothing in the text shows this one, so it runs in the realm that loads the other scripts.
		"in disguise": `
			for (const [sample, name] of [[[], "map"], [[], "push"], ["", "slice"], [/a/, "exec"], [new Map(), "get"]]) {
				sample.__proto__[name] = null;
			}
			for (const name of ["Map", "URL", "TextEncoder", "Object", "Symbol", "Array"]) globalThis[name] = null;`,
	} {
		t.Run(name, func(t *testing.T) {
			p := scriptPool(t, pool.Module{Name: "vandal", Source: "function patch() {" + patch + "}"})
			scriptJSON(t, p, "vandal", "patch")
			require.NoError(t, p.Register(t.Context(), pool.Module{Name: "victim", Filename: "victim.ts", Source: `
				import { sep } from "node:path";
				export async function f(): Promise<string> {
					return JSON.stringify([...new Map([[sep, new TextEncoder().encode("a")]]).values()].map((bytes) => bytes[0]));
				}`}))
			assert.Equal(t, `"[97]"`, scriptJSON(t, p, "victim", "f"))
		})
	}
}

func TestReplacedScriptsAreFreed(t *testing.T) {
	// Together the versions are several times the worker's limit.
	const ballast = `const ballast = new Array(250000).fill(0.5); `
	for _, form := range []string{
		`function f() { return ballast.length + %d }`,
		`import "node:path"; export async function f() { await import("node:util"); return ballast.length + %d }`,
	} {
		p, err := pool.New(t.Context(), pool.Config{MaxSize: 1, MemoryLimit: 128 << 20, EvaluationTimeout: patience})
		require.NoError(t, err)
		for i := range 200 {
			require.NoError(t, p.Register(t.Context(), pool.Module{Name: "m", Source: ballast + fmt.Sprintf(form, i)}))
			require.Equal(t, fmt.Sprint(250000+i), scriptJSON(t, p, "m", "f"))
		}
		assert.Empty(t, p.Stats().Restarts, form)
		p.Close()
	}
}
