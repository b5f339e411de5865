package server

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

const addScript = "function add(a, b) { return a + b }"

func TestEveryScriptFormIsCalled(t *testing.T) {
	s := start(t)
	s.define("add", addScript+"\nfunction other() { return 'other' }")
	s.define("module", "export async function module(a, b) { return a + b }")
	s.define("common", "exports.common = (a, b) => a + b")
	s.define("typed", "export const typed = (a: number, b: number): number => a + b", "filename", "typed.ts")
	s.define("unnamed", "export default (a, b) => a + b")
	s.define("driver", "var driver = { sum(a, b) { return a + b } }")
	s.define("my-codec", addScript, "func", "add")

	for _, path := range []string{"add", "add/add", "module", "common", "typed", "unnamed", "driver/driver.sum", "my-codec"} {
		assert.JSONEq(t, `{"result":7}`, s.must("POST", "/call/"+path, "[3, 4]"), path)
	}
	assert.JSONEq(t, `{"result":"other"}`, s.must("POST", "/call/add/other", ""))
}

func TestJSONPassesThroughUnchanged(t *testing.T) {
	s := start(t)
	s.define("echo", "const echo = (x) => x")
	const value = `{"z":9007199254740993,"a":["<ü>",null],"__proto__":1}`

	for _, body := range []string{"[" + value + "]", "\uFEFF[\r\n  " + value + "\r\n]\r\n"} {
		assert.Equal(t, `{"result":`+value+"}\n", s.must("POST", "/call/echo", body))
	}
}

func TestAFailedCallHasItsKindAndAFittingStatus(t *testing.T) {
	s := start(t)
	s.define("f", `function f() { throw new RangeError("no") }
		function spin() { for (;;); }
		function reach() { return Deno.readTextFile("secret") }`, "timeout", "500ms")

	for _, c := range []struct {
		path, body, kind string
		status           int
	}{
		{"f", "[]", "thrown", 422},
		{"f", "[1,", "value", 400},
		{"f", `{"not":"an array"}`, "value", 400},
		{"f", "[" + strings.Repeat(" ", 64<<20) + "]", "value", 413},
		{"ghost", "[]", "no_module", 404},
		{"ghost", "[]\n[]", "no_module", 404},
		{"f/ghost", "[]", "no_function", 404},
		{"f/reach", "[]", "denied", 403},
		{"f/spin", "[]", "timeout", 504},
	} {
		got := s.send("POST", "/call/"+c.path, c.body)
		assert.Equal(t, c.status, got.status, got.body)
		assert.Equal(t, c.kind, errorKind(t, got.body))
	}
}

func TestInvalidJSONOfAnyLengthIsRefusedWithItsPlace(t *testing.T) {
	s := start(t)
	s.define("count", "let calls = 0; const count = () => ++calls")

	for _, padding := range []int{0, 1000} {
		got := s.send("POST", "/call/count", `[{"a":[1,tru]},"`+strings.Repeat("x", padding)+`"]`)
		assert.Equal(t, http.StatusBadRequest, got.status)
		assert.Contains(t, got.body, "args[0].a[1]: invalid JSON at byte 9")
	}
	assert.JSONEq(t, `{"result":1}`, s.must("POST", "/call/count", "[]"))
}

func TestAGeneratorAnswersItemByItem(t *testing.T) {
	s := start(t)
	s.define("f", `function* f() { yield 1; yield "two"; throw new Error("end") }
		async function* stall() { yield "first"; await new Promise((resolve) => setTimeout(resolve, 1e6)) }`, "timeout", "1h")

	got := s.send("POST", "/call/f", "[]")
	assert.Equal(t, "application/x-ndjson", got.header.Get("Content-Type"))
	lines := strings.Split(strings.TrimSpace(got.body), "\n")
	require.Len(t, lines, 3)
	assert.Equal(t, []string{`{"result":1}`, `{"result":"two"}`}, lines[:2])
	assert.Equal(t, "thrown", errorKind(t, lines[2]))

	response, err := s.open(t.Context(), "POST", "/call/f/stall", "[]")
	require.NoError(t, err)
	defer response.Body.Close()
	first, err := bufio.NewReader(response.Body).ReadString('\n')
	require.NoError(t, err)
	assert.JSONEq(t, `{"result":"first"}`, first)
}

func TestABatchAnswersEveryLineInOrder(t *testing.T) {
	s := start(t)
	s.define("add", addScript)
	var body, want strings.Builder
	for i := range 30_000 {
		fmt.Fprintf(&body, "[%d,1]\r\n", i)
		fmt.Fprintf(&want, "{\"result\":%d}\n", i+1)
	}
	assert.True(t, want.String() == s.must("POST", "/call/add", body.String()))

	got := s.send("POST", "/call/add", "oops\n\n[1,2]", "Content-Type", "application/x-ndjson")
	failure, rest, _ := strings.Cut(got.body, "\n")
	assert.Equal(t, "value", errorKind(t, failure))
	assert.Contains(t, failure, "line 1")
	assert.JSONEq(t, `{"result":3}`, rest)
}

func TestAFullQueueIs503AndAClientThatLeavesCancelsItsCall(t *testing.T) {
	s := start(t, func(c *Config) { c.Pool.MaxSize, c.Pool.MaxQueue = 1, 1 })
	s.define("add", addScript+`; function spin() { log("spinning"); for (;;); }`, "timeout", "1h")
	ctx, leave := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for range 2 {
		clients.Go(func() {
			_, err := s.open(ctx, "POST", "/call/add/spin", "[]")
			assert.ErrorIs(t, err, context.Canceled)
		})
		s.awaitLog(regexp.MustCompile("spinning"))
	}
	require.Eventually(t, func() bool { return strings.Contains(s.must("GET", "/stats", ""), `"queued":1`) }, patience, tick)

	got := s.send("POST", "/call/add", "[1,2]")
	assert.Equal(t, http.StatusServiceUnavailable, got.status)
	assert.Equal(t, "overloaded", errorKind(t, got.body))
	assert.NotEmpty(t, got.header.Get("Retry-After"))

	leave()
	clients.Wait()
	require.Eventually(t, func() bool { return s.send("POST", "/call/add", "[1,2]").status == http.StatusOK }, patience, tick)
}

func TestUpdatesAreLiveAtOnceAndARefusedOneChangesNothing(t *testing.T) {
	s := start(t)
	for version := range 5 {
		s.define("f", fmt.Sprint("const f = () => ", version))
		assert.JSONEq(t, fmt.Sprintf(`{"result":%d}`, version), s.must("POST", "/call/f", ""))
	}
	for body, reason := range map[string]string{
		`{"id":"f","script":"const f = ("}`:                          "SyntaxError",
		`{"id":"f","script":"function g() {}"}`:                      "which has g",
		`{"id":"f","script":"function f() {}","timeout":"soon"}`:     "timeout",
		`{"id":"f","script":"function f() {}","allowNet":["a b,c"]}`: "a b,c",
		"{\"id\":\"f\",\"script\":\"const f = () => '\xfc'\"}":       "UTF-8",
	} {
		got := s.send("PUT", "/udf/javascript/f", body)
		assert.Equal(t, http.StatusBadRequest, got.status)
		assert.Contains(t, got.body, reason)
	}
	assert.JSONEq(t, `{"result":4}`, s.must("POST", "/call/f", ""))

	s.must("DELETE", "/udf/javascript/f", "")
	assert.Equal(t, http.StatusNotFound, s.send("POST", "/call/f", "").status)
}

func TestTenantsGetWorkersOfTheirOwn(t *testing.T) {
	s := start(t)
	s.define("add", addScript, "tenant", "acme")
	s.must("POST", "/call/add", "[1,2]")
	assert.Contains(t, s.must("GET", "/workers", ""), `"tenant":"acme"`)
}

const fetchScript = "const get = async (url) => (await fetch(url)).status"

func TestAFunctionNarrowsTheNetworkAndNeverWidensIt(t *testing.T) {
	var hosts [3]string
	for i := range hosts {
		site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		t.Cleanup(site.Close)
		hosts[i] = site.Listener.Addr().String()
	}
	s := start(t, func(c *Config) { c.Pool.Network = pool.Allow(hosts[0], hosts[1]) })

	for _, c := range []struct {
		fields []any
		want   [3]int
	}{
		{nil, [3]int{200, 200, 403}},
		{[]any{"allowNet", hosts[1:]}, [3]int{403, 200, 403}},
		{[]any{"denyNet", hosts[1:2]}, [3]int{200, 403, 403}},
		{[]any{"allowNet", []string{}}, [3]int{403, 403, 403}},
	} {
		s.define("get", fetchScript, c.fields...)
		for i, host := range hosts {
			assert.Equal(t, c.want[i], s.send("POST", "/call/get", `["http://`+host+`"]`).status, "%v, host %d", c.fields, i)
		}
	}
}

func TestNoScriptReachesItsOwnServer(t *testing.T) {
	s := start(t, func(c *Config) { c.Pool.Network = pool.AllowAll() })
	port := s.url[strings.LastIndex(s.url, ":"):]

	for _, fields := range [][]any{nil, {"allowNet", []string{"127.0.0.1" + port, "localhost" + port}}} {
		s.define("get", fetchScript, fields...)
		for _, host := range []string{"127.0.0.1", "localhost", "127.1", "[::ffff:127.0.0.1]"} {
			got := s.send("POST", "/call/get", `["http://`+host+port+`/ping"]`)
			assert.Equal(t, "denied", errorKind(t, got.body), host)
		}
	}
}
