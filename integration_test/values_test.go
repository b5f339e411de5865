package integration_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/valuetest"
	"github.com/denopool/denopool/pool"
	"github.com/denopool/denopool/protocol/value"
)

// valuesScript gives the value of an expression, in which v is the second argument.
const valuesScript = `
function run(expression, v) { return eval("(" + expression + ")"); }
function echo(v) { return v; }
`

// valuesRealms are two modules of one worker: the first has the main realm, the second one of its own.
var valuesRealms = []string{"first", "second"}

func valuesPool(t *testing.T, config pool.Config) *pool.Pool {
	t.Helper()
	config.MaxSize = 1
	for _, name := range valuesRealms {
		config.Modules = append(config.Modules, pool.Module{Name: name, Source: valuesScript})
	}
	p, err := pool.New(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

func valuesInEachRealm(t *testing.T, config pool.Config, test func(t *testing.T, run pool.Func)) {
	p := valuesPool(t, config)
	for _, name := range valuesRealms {
		t.Run(name, func(t *testing.T) { test(t, p.Func(name, "run")) })
	}
	assert.Empty(t, p.Stats().Restarts, "no value costs a worker")
}

func valuesCall[T any](t *testing.T, fn pool.Func, args ...any) T {
	t.Helper()
	result, err := pool.Call[T](t.Context(), fn, args...)
	require.NoError(t, err, "%.200v", args[0])
	return result
}

func valuesRefused[T any](t *testing.T, fn pool.Func, expression, message string) {
	t.Helper()
	_, err := pool.Call[T](t.Context(), fn, expression)
	require.ErrorIs(t, err, pool.ErrValue, expression)
	assert.ErrorContains(t, err, message, expression)
}

func TestRandomValuesCrossAsEncodingJSONSeesThem(t *testing.T) {
	p := valuesPool(t, pool.Config{})
	for seed := range uint64(1500) {
		v := valuetest.Random(seed)
		echo := p.Func(valuesRealms[seed%2], "echo")
		raw := valuesCall[json.RawMessage](t, echo, v)
		// Go cannot name a random type as Call's T, so the result goes on through the same decoder.
		encoded, err := value.Append(nil, valuesCall[any](t, echo, v), value.Limits{})
		require.NoError(t, err)
		valuetest.MatchesJSON(t, v, func(into any) error {
			if target, ok := into.(*json.RawMessage); ok {
				*target = raw
				return nil
			}
			return value.Decode(encoded, into, value.Limits{})
		})
	}
}

func TestWhatAScriptSees(t *testing.T) {
	type reading struct {
		Z     int       `json:"z"`
		Raw   []byte    `json:"raw"`
		At    time.Time `json:"at"`
		Proto any       `json:"__proto__"`
		Odd   int       `json:"a}); throw 1; ({"`
	}
	when := time.Date(1969, 12, 31, 23, 59, 59, 1_999_999, time.UTC)
	one := reading{Raw: []byte{1, 2}, At: when, Proto: map[string]int{"polluted": 1}}
	padding := strings.Repeat(" ", 100) // long raw JSON takes another path
	cases := []struct {
		arg   any
		check string
	}{
		{one, `Object.keys(v).slice(0, 4).join() === "z,raw,at,__proto__" && v.polluted === undefined`},
		{one, `v.raw instanceof Uint8Array && v.raw.buffer.byteLength === 2 && v.at instanceof Date && +v.at === -999`},
		{[]any{[]int{}, map[string]int{}, make([]float64, 20)}, `v.every((x) => x instanceof Object) && v[2] instanceof Array`},
		{map[string]int{"b": 1, "a": 2, "\"\\\u2028é": 3}, `Object.keys(v).join() === '"\\\u2028é,a,b'`},
		{[]int64{1 << 53, -(1 << 53), 1<<53 + 1, math.MinInt64}, `v[0] === 2 ** 53 && v[1] === -v[0] && v[2] === 2n ** 53n + 1n && v[3] === -(2n ** 63n)`},
		{[]any{uint64(math.MaxUint64), new(big.Int).Lsh(big.NewInt(-1), 99), big.NewInt(3)}, `v[0] === 2n ** 64n - 1n && v[1] === -(2n ** 99n) && v[2] === 3`},
		{[]any{math.NaN(), math.Inf(-1), math.Copysign(0, -1), float32(0.1)}, `[NaN, -Infinity, -0, 0.1].every((x, i) => Object.is(x, v[i]))`},
		{[]string{"\ufeffa", "\ufeff" + padding, "a\xff"}, `v[0] === "\ufeffa" && v[1].length === 101 && v[2] === "a\ufffd"`},
		{json.RawMessage(`{"b":[],"__proto__":{"x":1}}`), `Object.keys(v).join() === "b,__proto__" && !v.x && v.b instanceof Array`},
		{json.RawMessage(`{"b":[],"__proto__":{"x":1}}` + padding), `Object.keys(v).join() === "b,__proto__" && !v.x && v.b instanceof Array`},
		{json.RawMessage(`[9007199254740993,9007199254740993.0,"9007199254740993"]` + padding), `v.map((x) => typeof x).join() === "bigint,number,string"`},
	}
	valuesInEachRealm(t, pool.Config{}, func(t *testing.T, run pool.Func) {
		for range 40 { // enough for the worker to compile each shape
			for _, c := range cases {
				require.True(t, valuesCall[bool](t, run, c.check, c.arg), c.check)
			}
		}
	})
}

var valuesAsJSON = map[string]string{
	`undefined`: `null`,
	`{ t: 0 / 0, ok: 1, gone: undefined, f() {}, [Symbol()]: 1 }`:  `{"t":null,"ok":1}`,
	`[undefined, , () => 1, Symbol(), -Infinity, -0, 1e21, 1e-7]`:  `[null,null,null,null,null,0,1e+21,1e-7]`,
	`{ z: 2n ** 60n, a: -(10n ** 30n), m: 5n }`:                    `{"z":1152921504606846976,"a":-1000000000000000000000000000000,"m":5}`,
	`[new Date(-1), new Date(NaN), new Date(8.64e15)]`:             `["1969-12-31T23:59:59.999Z",null,"+275760-09-13T00:00:00.000Z"]`,
	`[new Uint8Array([9, 1, 2]).subarray(1), Buffer.from([1, 2])]`: `["AQI=","AQI="]`,
	`[new ArrayBuffer(2), new DataView(new ArrayBuffer(3), 1)]`:    `["AAA=","AAA="]`,
	`[new Int16Array([-1, 2]), new BigInt64Array([3n])]`:           `[[-1,2],[3]]`,
	`[new Set([1, new Set()]), new Map([["b", 1], [2, 3]])]`:       `[[1,[]],{"b":1,"2":3}]`,
	`[new Map([[{}, 1]]), new Map([[1, "a"], ["1", "b"]])]`:        `[[[{},1]],[[1,"a"],["1","b"]]]`,
	`[Object(1), Object("s"), Object(false), Object(2n), /x/]`:     `[1,"s",false,2,{}]`,
	`{ k: { toJSON: (key) => key }, none: { toJSON() {} } }`:       `{"k":"k"}`,
	`[new (class { a = 1; toJSON() { return this } })()]`:          `[{"a":1}]`,
	`new (class extends Date { toJSON() { return "mine" } })()`:    `"mine"`,
	`[new URL("http://a/"), new Proxy({ a: 1 }, {})]`:              `["http://a/",{"a":1}]`,
	`[Object.create({ inherited: 1 }), { __proto__: null, a: 1 }]`: `[{},{"a":1}]`,
	`{ ["__proto__"]: 1, constructor: 2, toJSON: 3 }`:              `{"__proto__":1,"constructor":2,"toJSON":3}`,
	`[JSON.rawJSON("9007199254740993"), JSON.rawJSON('"a"')]`:      `[9007199254740993,"a"]`,
	`((shared) => [shared, shared])({})`:                           `[{},{}]`,
	`{ get a() { console.log({ b: 1 }); return 1 }, c: 2 }`:        `{"a":1,"c":2}`,
	`["\n\u0001é😀", "a\ud800", "\udc00".padEnd(200)]`:              `["\n\u0001é😀","a` + "\ufffd\",\"\ufffd" + strings.Repeat(" ", 199) + `"]`,
}

func TestWhatComesBackAsJSON(t *testing.T) {
	valuesInEachRealm(t, pool.Config{}, func(t *testing.T, run pool.Func) {
		for expression, want := range valuesAsJSON {
			assert.Equal(t, want, string(valuesCall[json.RawMessage](t, run, expression)), expression)
		}
	})
}

func TestWhatComesBackAsGoValues(t *testing.T) {
	valuesInEachRealm(t, pool.Config{}, func(t *testing.T, run pool.Func) {
		assert.Equal(t, []any{1.0, int64(2), []byte{3}, time.UnixMilli(4).UTC(), math.Inf(1), map[string]any{"a": nil}},
			valuesCall[any](t, run, `[1, 2n, new Uint8Array([3]), new Date(4), Infinity, { a: null, b: undefined }]`))
		assert.True(t, math.IsNaN(valuesCall[float64](t, run, `NaN`)))
		assert.Equal(t, map[int][]float32{1: {0.5}}, valuesCall[map[int][]float32](t, run, `new Map([[1, new Float32Array([0.5])]])`))
		assert.Equal(t, "1"+strings.Repeat("0", 99_999), valuesCall[*big.Int](t, run, `10n ** 99999n`).String())
	})
}

func TestResultsThatCannotCross(t *testing.T) {
	valuesInEachRealm(t, pool.Config{MaxValueBytes: 1 << 20}, func(t *testing.T, run pool.Func) {
		valuesRefused[map[string][]int8](t, run, `{ a: [1, 300] }`, "$.a[1]: the number 300 does not fit int8")
		valuesRefused[int](t, run, `1.5`, "1.5 does not fit int")
		valuesRefused[int32](t, run, `2n ** 60n`, "1152921504606846976 does not fit int32")
		for expression, message := range map[string]string{
			`() => 1`: "a function cannot cross",
			`((a) => (a.list.push({ "b c": a }), a))({ list: [0] })`: `$.list[1]["b c"]: a cycle`,
			`((a) => (a.self = a, a))({ big: "x".repeat(1e5) })`:     "$.self: a cycle",
			`((m) => m.set("m", m))(new Map())`:                      "$.m: a cycle",
			`((s) => s.add(s))(new Set())`:                           "$[0]: a cycle",
			`Array(1001).fill().reduce((inner) => [inner], 0)`:       "the depth limit is 1000",
			`(function f() { return { toJSON: () => [f()] } })()`:    "the depth limit is 1000",
			`Array(60).fill().reduce((inner) => [inner, inner], 0)`:  "the limit is 1048576 bytes",
			`{ sparse: new Array(4e9) }`:                             "$.sparse: too large",
			`{ text: "é".repeat(6e5) }`:                              "too large",
			`[new Uint8Array(2 ** 20 + 1)]`:                          "too large",
			`Array(1000).fill("x".repeat(9e5))`:                      "too large",
			`10n ** 100000n`:                                         "100000 digits",
		} {
			valuesRefused[any](t, run, expression, message)
		}
		assert.NotNil(t, valuesCall[any](t, run, `Array(1000).fill().reduce((inner) => ({ inner }), 0)`))

		_, err := pool.Call[any](t.Context(), run, `{ get a() { throw new RangeError("from a getter") } }`)
		require.ErrorIs(t, err, pool.ErrThrown)
		assert.ErrorContains(t, err, "from a getter")
	})
}

func TestRowResults(t *testing.T) {
	valuesInEachRealm(t, pool.Config{}, func(t *testing.T, run pool.Func) {
		got := valuesCall[value.Row](t, run, `{ u: undefined, holes: [,], m: new Map([["a", 1]]), n: 2n ** 63n, j: { toJSON: () => 1 } }`)
		assert.Equal(t, map[string]any{
			"u": nil, "holes": []any{nil}, "m": []any{[]any{"a", 1.0}}, "n": new(big.Int).Lsh(big.NewInt(1), 63), "j": 1.0,
		}, got.Value)
		valuesRefused[value.Row](t, run, `{ a: [NaN] }`, "$.a[0]: NaN")
		valuesRefused[value.Row](t, run, `new Float64Array(20).fill(Infinity)`, "$[0]: Infinity")
		valuesRefused[value.Row](t, run, `{ f() {} }`, "$.f: a function")
	})
}

func TestValuesSurvivePatchedBuiltIns(t *testing.T) {
	const sabotage = `(() => {
		const { defineProperty, getOwnPropertyDescriptor, getPrototypeOf } = Object, { ownKeys } = Reflect;
		const broken = () => { throw "patched" };
		const victims = [Array, String, Map, Set, WeakMap, Date, DataView, Uint8Array, getPrototypeOf(Uint8Array), ArrayBuffer,
			RegExp, BigInt, Number, Function, Object, TextEncoder, TextDecoder].flatMap((type) => [type, type.prototype]);
		victims.push(JSON, Math, Reflect);
		for (let i = 0; i < victims.length; i++) {
			const keys = ownKeys(victims[i]);
			for (let j = 0; j < keys.length; j++) {
				const { configurable, get, value } = getOwnPropertyDescriptor(victims[i], keys[j]);
				if (!configurable || keys[j] === "constructor") continue;
				if (get) defineProperty(victims[i], keys[j], { get: broken });
				else if (typeof value === "function") defineProperty(victims[i], keys[j], { value: broken });
			}
		}
		Object.prototype.toJSON = Array.prototype.toJSON = BigInt.prototype.toJSON = broken;
		defineProperty(Object.prototype, "trap", { get: broken, set: broken, enumerable: true });
	})()`
	sent := map[string]any{
		"trap": []any{1.5, int64(1 << 60), []byte{1}, time.UnixMilli(5).UTC(), "é", strings.Repeat("é", 500), map[string]any{}},
	}
	p := valuesPool(t, pool.Config{})
	for _, name := range valuesRealms {
		valuesCall[any](t, p.Func(name, "echo"), 0)
	}
	for _, name := range valuesRealms {
		run := p.Func(name, "run")
		valuesCall[any](t, run, sabotage)
		for range 40 {
			require.Equal(t, sent, valuesCall[map[string]any](t, run, "v", sent))
		}
		valuesRefused[any](t, run, `((a) => (a.self = a))({})`, "$.self: a cycle")
	}
}

func TestMoreShapesThanAreKept(t *testing.T) {
	echo := valuesPool(t, pool.Config{}).Func("first", "echo")
	for round := range 30 {
		rows := make([]map[string]float64, 600)
		for i := range rows {
			rows[i] = map[string]float64{fmt.Sprint("key", (i*7+round*40)%1500): 1, "é": 2}
		}
		require.Equal(t, rows, valuesCall[[]map[string]float64](t, echo, rows))
	}
}

func TestLargeValuesFitTheDefaultWorker(t *testing.T) {
	const size = 32 << 20
	p := valuesPool(t, pool.Config{ExecutionTimeout: patience})
	echo := p.Func("first", "echo")

	binary := bytes.Repeat([]byte{0, 1, 0xff, '\n'}, size/4)
	assert.True(t, bytes.Equal(binary, valuesCall[[]byte](t, echo, binary)))
	for _, piece := range []string{"abcdefgh", "abcde日"} {
		text := strings.Repeat(piece, size/8)
		assert.True(t, text == valuesCall[string](t, echo, text))
	}
	for _, row := range []string{`"abcdefgh",`, `{"id":123456,"name":"Sample product","price":30.5,"tags":["a"]},`} {
		list := json.RawMessage("[" + strings.Repeat(row, size/len(row)) + "0]")
		assert.True(t, bytes.Equal(list, valuesCall[json.RawMessage](t, echo, list)))
	}
}
