package integration_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWrongUsageExitsWithTwoAndNamesTheCause(t *testing.T) {
	script := tempFile(t, "f.js", "function f() {}")
	for call, cause := range map[string]string{
		"wrokers":                       "did you mean workers",
		"help wrokers":                  "did you mean workers",
		"create":                        "script, stream, rule",
		"create table t":                `unknown command "table"`,
		"create script":                 "missing",
		"create stream s":               "missing",
		"create rule r9":                "missing",
		"describe rule":                 "missing NAME",
		"drop script a b":               `unexpected argument "b"`,
		"import data":                   "missing -f FILE",
		"import data -p -f all.json":    "true or false",
		"export data a.json -r r1":      "JSON array",
		"workers --server ftp://host":   "--server",
		"workers recycle all":           "number",
		"workers --colour":              "--colour",
		"bench FILE":                    "missing FUNC",
		"bench FILE f --callers 0":      "--callers",
		"bench FILE f --memory 256":     "256MiB",
		"bench FILE f --timeout 5":      "--timeout",
		"bench FILE f --workers -1":     "--workers",
		"bench FILE f --allow-net a/b":  "--allow-net",
		"bench FILE f --deny-net a/b":   "--deny-net",
		"bench FILE f --ca-file FILE":   "no PEM certificate",
		"bench FILE f --log-format xml": "text or json",
	} {
		args := strings.Fields(call)
		for i := range args {
			args[i] = strings.Replace(args[i], "FILE", script, 1)
		}
		out := denopool(t, args...)
		assert.Equal(t, 2, out.Code, call)
		assert.Empty(t, out.Stdout, call)
		assert.Contains(t, out.Stderr, cause, call)
	}
}

func TestVariablesStandInForFlags(t *testing.T) {
	script := tempFile(t, "f.js", "function f() { return 1; }")
	with := func(variable string, flags ...string) outcome {
		cmd := command(t, append([]string{"run", script, "f"}, flags...)...)
		cmd.Env = append(cmd.Env, variable)
		return finish(t, cmd)
	}
	out := with("DENOPOOL_MAX_EXECUTIONS=many")
	assert.Equal(t, 2, out.Code)
	assert.Contains(t, out.Stderr, "DENOPOOL_MAX_EXECUTIONS")
	assert.Equal(t, "1\n", with("DENOPOOL_MAX_EXECUTIONS=many", "--max-executions", "5").Stdout, "the flag wins")
	assert.Equal(t, "1\n", with("DENOPOOL_HELP=1.2.3").Stdout)
}

func TestVersionAndCompletion(t *testing.T) {
	assert.Regexp(t, `^denopool \S+ \(go`, denopool(t, "version").Stdout)
	assert.Contains(t, denopool(t, "completion", "bash").Stdout, "complete ")
}
