package integration_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const runScript = `let calls = 0;
function add(a, b) { return a + b }
function echo(value) { return value }
function count() { return ++calls }
function nothing() {}
function* upTo(n) { for (let i = 1; i <= n; i++) yield i; if (n > 2) throw new Error("too many") }
function sleep(ms) { return new Promise((resolve) => setTimeout(resolve, ms, ms)) }
function shout() { console.warn("a\x1b[2Jb") }
function fail() {
	throw Object.assign(new TypeError("no stock", { cause: new Error("sold") }), { code: "E42" });
}
function forge(file) { const error = new Error("x"); error.stack = "\n    at " + file + ":1:1"; throw error }
`

// runAnswer is one line of the output of run --each.
type runAnswer struct {
	Result json.RawMessage
	Error  *struct {
		Kind, Message, Name, Stack string
		Line                       int
		Fields                     map[string]any
		Cause                      struct{ Message string }
	}
}

func runAnswers(t *testing.T, stdout string) (answers []runAnswer) {
	t.Helper()
	for line := range strings.Lines(stdout) {
		var answer runAnswer
		require.NoError(t, json.Unmarshal([]byte(line), &answer), line)
		answers = append(answers, answer)
	}
	return answers
}

func TestRunOnce(t *testing.T) {
	script := tempFile(t, "s.js", runScript)
	for _, c := range []struct {
		args   []string
		code   int
		stdout string
		stderr []string
	}{
		{[]string{"add", "-1", "2.5"}, 0, "1.5\n", nil},
		{[]string{"echo", "{\n\"b\": 9007199254740993, \"a\": \"<é>\"}"}, 0, `{"b":9007199254740993,"a":"<é>"}` + "\n", nil},
		{[]string{"nothing"}, 0, "null\n", nil},
		{[]string{"upTo", "2"}, 0, "1\n2\n", nil},
		{[]string{"upTo", "3"}, 1, "1\n2\n3\n", []string{"too many"}},
		{[]string{"shout"}, 0, "null\n", []string{`a\u001b[2Jb`}},
		{[]string{"fail"}, 1, "", []string{"s.js:10:22", "10 |  throw Object.assign(new TypeError", "code: E42", "caused by: Error: sold"}},
		{[]string{"echo", "bare"}, 2, "", []string{"argument 1 is not JSON"}},
		{[]string{"echo", "--spread"}, 2, "", []string{"--spread needs --each"}},
		{[]string{"echo", "1", "--each"}, 2, "", []string{"standard input"}},
		{nil, 2, "", []string{"missing FUNC"}},
	} {
		t.Run(strings.Join(c.args, " "), func(t *testing.T) {
			got := denopool(t, append([]string{"run", script}, c.args...)...)
			assert.Equal(t, c.code, got.Code, got.Stderr)
			assert.Equal(t, c.stdout, got.Stdout)
			for _, text := range c.stderr {
				assert.Contains(t, got.Stderr, text)
			}
		})
	}
}

func TestRunQuotesNoFileThatAStackIsForgedToName(t *testing.T) {
	secret, _ := json.Marshal(tempFile(t, "secret.txt", "hunter2"))
	got := denopool(t, "run", tempFile(t, "s.js", runScript), "forge", string(secret))
	assert.Equal(t, 1, got.Code)
	assert.NotContains(t, got.Stderr, "hunter2")
}

func TestRunEachGoesOnAfterBadLines(t *testing.T) {
	input := "\ufeff[1, 2]\r\n\r\n  \n[1,\n7\n[1],[2]\n[\"\xe9\"]\n[3, 4]"
	got := denopoolWithInput(t, input, "run", tempFile(t, "s.js", runScript), "add", "--each", "--spread")
	assert.Equal(t, 1, got.Code)
	assert.Contains(t, got.Stderr, "4 of 6 lines failed")
	answers := runAnswers(t, got.Stdout)
	require.Len(t, answers, 6)
	assert.Equal(t, "3", string(answers[0].Result))
	for i, message := range []string{"line 4: invalid JSON", "line 5: not a JSON array", "line 6: invalid JSON", "line 7: not UTF-8"} {
		require.NotNil(t, answers[i+1].Error)
		assert.Equal(t, "value", answers[i+1].Error.Kind)
		assert.Contains(t, answers[i+1].Error.Message, message)
	}
	assert.Equal(t, "7", string(answers[5].Result))
}

func TestRunEachDescribesAThrownError(t *testing.T) {
	got := denopoolWithInput(t, "\n0\n", "run", tempFile(t, "s.js", runScript), "fail", "--each")
	failure := runAnswers(t, got.Stdout)[0].Error
	require.NotNil(t, failure)
	assert.Equal(t, []any{"thrown", "TypeError", "no stock", 2, "E42", "sold"},
		[]any{failure.Kind, failure.Name, failure.Message, failure.Line, failure.Fields["code"], failure.Cause.Message})
	assert.Contains(t, failure.Stack, "s.js:10:22")
}

func TestRunEachKeepsOrder(t *testing.T) {
	script := tempFile(t, "s.js", runScript)
	var input, want strings.Builder
	for i := 1; i <= 20_000; i++ {
		fmt.Fprintln(&input, i)
		fmt.Fprintf(&want, "{\"result\":%d}\n", i)
	}
	for _, args := range [][]string{{"echo"}, {"count", "--workers", "1"}} {
		got := denopoolWithInput(t, input.String(), append([]string{"run", script, "--each"}, args...)...)
		assert.True(t, got == outcome{Stdout: want.String()}, "%v: exit %d, %s", args, got.Code, got.Stderr)
	}
	got := denopoolWithInput(t, "200\n0\n", "run", script, "sleep", "--each")
	assert.Equal(t, "{\"result\":200}\n{\"result\":0}\n", got.Stdout)
}

func TestRunEachAnswersATypedLineAtOnce(t *testing.T) {
	cmd := command(t, "run", tempFile(t, "s.js", runScript), "sleep", "--each")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	answers := bufio.NewScanner(stdout)
	// The last text ends in a call that never finishes and in half a line; neither may hold an answer back.
	for _, text := range []string{"1\n", "1\n\n", "1\n1e9\n2"} {
		_, err := io.WriteString(stdin, text)
		require.NoError(t, err)
		require.True(t, answers.Scan())
		assert.Equal(t, `{"result":1}`, answers.Text())
	}
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	assert.False(t, answers.Scan(), answers.Text())
	assert.Error(t, cmd.Wait())
}
