package integration_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/testbroker"
)

// ruleChange makes a request that must succeed. A body that is no string is sent as JSON.
func ruleChange(t testing.TB, s *served, method, path string, body any) {
	t.Helper()
	status, reply := s.Request(t, method, path, ruleText(t, body))
	require.Less(t, status, http.StatusMultipleChoices, "%s %s: %s", method, path, reply)
}

func ruleText(t testing.TB, body any) string {
	t.Helper()
	if text, ok := body.(string); ok {
		return text
	}
	data, err := json.Marshal(body)
	require.NoError(t, err)
	return string(data)
}

// ruleAwait waits for a field of a rule's status to have a value.
func ruleAwait(t testing.TB, s *served, id, field string, want any) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var status map[string]any
		_, reply := s.Request(t, http.MethodGet, "/rules/"+id+"/status", "")
		assert.NoError(c, json.Unmarshal([]byte(reply), &status))
		assert.EqualValues(c, want, status[field], reply)
	}, patience, pollInterval)
}

func TestRuleExampleInTheManual(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	s, out := serve(t, "--broker", broker.URL), broker.Subscribe(t, "result/area")
	manual, err := os.ReadFile("../docs/rules.md")
	require.NoError(t, err)
	commands := regexp.MustCompile("(?s)```sh\n(denopool create script.*?)```").FindSubmatch(manual)
	require.NotNil(t, commands)

	shell := exec.Command("sh", "-ec", strings.ReplaceAll(string(commands[1]), "tcp://127.0.0.1:1883", broker.URL))
	shell.Env = append(os.Environ(), "DENOPOOL_SERVER="+s.URL, fmt.Sprintf("PATH=%s%c%s", filepath.Dir(binary(t)), os.PathListSeparator, os.Getenv("PATH")))
	ran := finish(t, shell)
	require.Zero(t, ran.Code, ran.Stderr)
	ruleAwait(t, s, "ruleArea", "source_mqttDemo_0_connection_status", 1)
	broker.Publish(t, "demo/plates", `{"length":3, "width" :4}`)
	assert.Equal(t, []string{`{"area":12}`}, out.Wait(t, 1))
	require.Eventually(t, func() bool { return strings.Contains(s.Log.String(), "Hello, World!") }, patience, pollInterval)
}

func TestRuleLogsErrorsAndResultsAsText(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	s := serve(t, "--broker", broker.URL)
	ruleChange(t, s, http.MethodPost, "/udf/javascript", `{"id":"f","script":"function f(v) { if (v[0] == '!') throw new Error(v); return v; }"}`)
	ruleChange(t, s, http.MethodPost, "/streams", `{"sql":"CREATE STREAM demo () WITH (DATASOURCE='in')"}`)
	ruleChange(t, s, http.MethodPost, "/rules", `{"id":"r","sql":"SELECT f(v) FROM demo","actions":[{"log":{"sendSingle":true,"dataTemplate":"{{.f}}"}}]}`)
	ruleAwait(t, s, "r", "source_demo_0_connection_status", 1)
	broker.Publish(t, "in", `{"v":"!\u001b[2J\nforged thrown"}`, `{"v":"\u001b[2J\nforged result"}`)
	require.Eventually(t, func() bool { return strings.Contains(s.Log.String(), "forged result") }, patience, pollInterval)
	assert.Contains(t, s.Log.String(), "forged thrown")
	assert.NotContains(t, s.Log.String(), "\x1b[2J")
	assert.NotContains(t, s.Log.String(), "\nforged")
}
