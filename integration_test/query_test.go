package integration_test

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const queryScript = `
var calls = 0;
function next() { return ++calls }
function half(x) { log("halving", x); while (x === 0); if (x < 0) throw new Error("negative\u001b[2J"); return x / 2 }
function size(rows) { return rows.length }
function describe(row) { return typeof row.i }
`

func queryWith(t *testing.T, input, statement string, flags ...string) outcome {
	t.Helper()
	args := []string{"query", statement, "--script", tempFile(t, "functions.js", queryScript)}
	return denopoolWithInput(t, input, append(args, flags...)...)
}

func TestQueryNamesBadLinesAndGoesOn(t *testing.T) {
	input := "\ufeff{\"v\":2}\r\n\r\n{\"v\":\r\n{\"v\":-1}\r\n{\"v\":\"\xe9\"}\r\n{\"v\":0}\r\n[{\"v\":4},{\"v\":6}]"
	out := queryWith(t, input, "SELECT half(v) FROM demo", "--timeout", "2s")
	assert.Equal(t, 1, out.Code)
	assert.Equal(t, "{\"half\":1}\n{\"half\":2}\n{\"half\":3}\n", out.Stdout)
	for _, want := range []string{
		"halving 2", "line 3: not valid JSON", "line 4: half .*negative", "line 5: not UTF-8", "line 6: half .*timeout", "4 error.* in 6 line",
	} {
		assert.Regexp(t, want, out.Stderr)
	}
	assert.NotContains(t, out.Stderr, "\x1b")
}

func TestQueryKeepsOrderAndStateAcrossBatches(t *testing.T) {
	var input, want strings.Builder
	for i := 1; i <= 10_000; i++ {
		fmt.Fprintf(&input, "{\"v\":%d}\n", i)
		if i%2 == 0 {
			fmt.Fprintf(&want, "{\"n\":%d,\"v\":%d}\n", i/2, i)
		}
	}
	out := queryWith(t, input.String(), "SELECT v, next() AS n FROM demo WHERE next() % 2 = 0")
	assert.Equal(t, outcome{Stdout: want.String()}, out)
}

func TestQueryClosesWindowsAtTheEndOfInput(t *testing.T) {
	const input = "{\"ts\":1}\n{\"ts\":2}\n{\"ts\":15000}\n{\"ts\":3}\n"
	out := queryWith(t, input, "SELECT size(*) FROM demo GROUP BY COUNTWINDOW(3)", "--aggregate", "size")
	assert.Equal(t, outcome{Stdout: "{\"size\":3}\n{\"size\":1}\n"}, out)

	const tumbling = "SELECT count(*) FROM demo GROUP BY TUMBLINGWINDOW(ss, 10)"
	out = denopoolWithInput(t, input, "query", tumbling, "--timestamp", "ts", "--deno", "no-deno-needed")
	assert.Equal(t, "{\"count\":2}\n{\"count\":1}\n", out.Stdout)
	assert.Contains(t, out.Stderr, "dropped 1 row(s) that came too late")

	out = denopoolWithInput(t, input, "query", tumbling, "--event-time", "--late-tolerance", "1m",
		"--stream", `CREATE STREAM demo () WITH (TIMESTAMP="ts")`)
	assert.Equal(t, outcome{Stdout: "{\"count\":3}\n{\"count\":1}\n"}, out)
}

func TestQueryGivesScriptsLargeBigintsAsNumbers(t *testing.T) {
	out := queryWith(t, `{"i":9007199254740993}`, "SELECT describe(*), i, n FROM demo", "--send-nil-field",
		"--stream", "CREATE STREAM demo (i BIGINT, n FLOAT) WITH ()")
	assert.Equal(t, outcome{Stdout: `{"describe":"number","i":9007199254740993,"n":null}` + "\n"}, out)
}

func TestQueryAnswersWhileInputStaysOpen(t *testing.T) {
	for _, statement := range []string{"SELECT v FROM demo", "SELECT v FROM demo GROUP BY TUMBLINGWINDOW(ms, 50)"} {
		cmd := command(t, "query", statement)
		stdin, err := cmd.StdinPipe()
		require.NoError(t, err)
		stdout, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		_, err = io.WriteString(stdin, "{\"v\":1}\n")
		require.NoError(t, err)
		line, err := bufio.NewReader(stdout).ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, "{\"v\":1}\n", line)
		require.NoError(t, stdin.Close())
		assert.NoError(t, cmd.Wait())
	}
}

func TestQueryRefusals(t *testing.T) {
	other := tempFile(t, "other.js", "function half() {}")
	for _, c := range []struct {
		statement, want string
		flags           []string
		code            int
	}{
		{"SELECT v,\n  missing(v) FROM demo", `line 2, column 3: function "missing" does not exist`, nil, 1},
		{"SELECT half(v) FROM demo", `have a function "half"`, []string{"--script", other}, 1},
		{"SELECT v FROM demo", `--aggregate names "total"`, []string{"--aggregate", "total"}, 2},
		{"SELECT v FROM demo", `--event-time needs --timestamp`, []string{"--event-time"}, 2},
		{"SELECT v FROM demo", `--stream: line 1, column 1`, []string{"--stream", "demo"}, 2},
	} {
		out := queryWith(t, "", c.statement, c.flags...)
		assert.Equal(t, c.code, out.Code, c.want)
		assert.Contains(t, out.Stderr, c.want)
	}
}

func TestSQLPage(t *testing.T) {
	followPage(t, "../docs/sql.md", t.TempDir())
}
