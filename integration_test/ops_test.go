package integration_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/testnats"
	"github.com/denopool/denopool/pool"
	"github.com/denopool/denopool/pool/admin"
)

func opsReport(t *testing.T, s *served) (report admin.Report) {
	t.Helper()
	out := s.CLI(t, "workers", "--json")
	require.Zero(t, out.Code, out.Stderr)
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &report))
	return report
}

func TestWorkersNamesTheMisbehavingScript(t *testing.T) {
	s := serve(t)
	s.CLI(t, "create", "script", tempFile(t, "bad.js", `function bad() { throw new Error("no \x1b[2Jluck"); }`))
	s.Request(t, http.MethodPost, "/call/bad", "[]")
	require.Eventually(t, func() bool { return len(opsReport(t, s).Functions) == 1 }, patience, pollInterval)

	out := s.CLI(t, "workers")
	assert.Zero(t, out.Code)
	assert.Regexp(t, `^healthy `, out.Stdout)
	assert.Regexp(t, `(?m)^bad +1 +1 .* thrown: Error: no \\u001b\[2Jluck \(bad.js:1\)$`, out.Stdout)
	assert.NotContains(t, out.Stdout, "\x1b")
}

func TestWorkersRecycle(t *testing.T) {
	s := serve(t)
	old := opsReport(t, s).Workers[0].ID
	assert.Equal(t, 1, s.CLI(t, "workers", "recycle", "9999").Code)
	assert.Equal(t, "Worker "+strconv.Itoa(old)+" is being replaced.\n", s.CLI(t, "workers", "recycle", strconv.Itoa(old)).Stdout)
	require.Eventually(t, func() bool {
		workers := opsReport(t, s).Workers
		return len(workers) > 0 && !slices.ContainsFunc(workers, func(w admin.Worker) bool { return w.ID == old })
	}, patience, pollInterval)
	assert.Contains(t, s.CLI(t, "workers", "recycle").Stdout, "is being replaced")
}

func TestWorkersExitCodeSaysUnhealthy(t *testing.T) {
	p, err := pool.New(t.Context(), pool.Config{})
	require.NoError(t, err)
	defer p.Close()
	handler := admin.New(p, admin.Options{Ready: func() error { return errors.New("the store is away") }})
	defer handler.Close()
	server := httptest.NewServer(http.StripPrefix("/pool", handler))
	defer server.Close()

	out := denopool(t, "workers", "--server", server.URL+"/pool/")
	assert.Equal(t, 1, out.Code)
	assert.Regexp(t, `^UNHEALTHY .*\nproblem +the store is away\n`, out.Stdout)
	assert.Equal(t, 1, denopool(t, "workers", "--json", "--server", server.URL+"/pool").Code)
	assert.Equal(t, 1, denopool(t, "workers", "--server", freeAddress(t)).Code)
}

func TestWorkersWatchesTheEmbeddedExample(t *testing.T) {
	program := filepath.Join(t.TempDir(), "admin")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "../examples/admin").CombinedOutput()
	require.NoError(t, err, "%s", output)
	address := freeAddress(t)
	example := exec.CommandContext(t.Context(), program, "-listen", address)
	require.NoError(t, example.Start())
	t.Cleanup(func() { _ = example.Wait() })
	require.Eventually(t, func() bool {
		return strings.Contains(denopool(t, "workers", "--server", address).Stdout, "meter/celsius")
	}, patience, pollInterval)

	watch := command(t, "workers", "--watch", "--json", "--server", address)
	stdout, err := watch.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, watch.Start())
	var first, next admin.Report
	lines := json.NewDecoder(bufio.NewReader(stdout))
	require.NoError(t, lines.Decode(&first))
	require.NoError(t, lines.Decode(&next))
	assert.Greater(t, next.Summary.Calls, first.Summary.Calls)
	require.NoError(t, watch.Process.Signal(os.Interrupt))
	assert.NoError(t, watch.Wait())
}

func TestWorkersShowsEveryNode(t *testing.T) {
	url := testnats.Start(t).URL
	serve(t, "--nats", url)
	serve(t, "--nats", url)

	out := denopool(t, "workers", "--nats", url)
	require.Zero(t, out.Code, out.Stderr)
	assert.Regexp(t, `^NODE +HEALTH .*(\n.* healthy .*){2}\n\nhealthy `, out.Stdout)
	assert.Equal(t, 2, strings.Count(out.Stdout, "EXECUTIONS"))
	var nodes map[string]admin.Report
	require.NoError(t, json.Unmarshal([]byte(denopool(t, "workers", "--nats", url, "--json").Stdout), &nodes))
	assert.Len(t, nodes, 2)
}

func TestDoctorPassesHere(t *testing.T) {
	out := denopool(t, "doctor")
	assert.Zero(t, out.Code, out.Stdout)
	assert.Regexp(t, `(?m)^ok +the memory limit holds for array buffers$`, out.Stdout)
}

func TestDoctorSaysWhenDenoIsMissing(t *testing.T) {
	out := denopool(t, "doctor", "--deno", filepath.Join(t.TempDir(), "absent"))
	assert.Equal(t, 1, out.Code)
	assert.Regexp(t, `^FAILED .*absent`, out.Stdout)
}

func TestDoctorFindsAMissingWall(t *testing.T) {
	deno, err := exec.LookPath("deno")
	require.NoError(t, err)
	wrapper := tempFile(t, "deno", "#!/bin/sh\nshift\nexec '"+deno+"' run --allow-env \"$@\"\n")
	require.NoError(t, os.Chmod(wrapper, 0o700))

	out := denopool(t, "doctor", "--deno", wrapper)
	assert.Equal(t, 1, out.Code)
	assert.Regexp(t, `(?m)^FAILED +scripts cannot read the environment.*\n.*wrapper`, out.Stdout)
	assert.Equal(t, 1, strings.Count(out.Stdout, "FAILED"), out.Stdout)
}

func TestBenchCommand(t *testing.T) {
	script := tempFile(t, "calc.js", `let n = 0;
function add(a, b) { return a + b; }
function flaky() { if (++n % 2 == 0) throw new Error("every other"); }`)
	bench := func(args ...string) outcome {
		return denopool(t, slices.Concat([]string{"bench", script, "--duration", "200ms", "--workers", "1"}, args)...)
	}

	out := bench("add", "1", "2")
	require.Zero(t, out.Code, out.Stderr)
	assert.Regexp(t, `(?s)rate +[\d,.]+ calls/s.*p50 .*p99 .*█`, out.Stdout)

	out = bench("flaky", "--json")
	assert.Equal(t, 1, out.Code)
	assert.Contains(t, out.Stderr, "every other")
	var figures struct{ Calls, Errors float64 }
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &figures))
	assert.InDelta(t, figures.Calls/2, figures.Errors, 1)

	out = bench("sum")
	assert.Equal(t, 1, out.Code)
	assert.Empty(t, out.Stdout, "a function that cannot be called is not timed")
}
