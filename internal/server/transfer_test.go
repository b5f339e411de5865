package server

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/testbroker"
)

func importBody(t testing.TB, content string) string { return toJSON(t, object{"content": content}) }

func (s *testServer) ruleState(id string) any {
	return fromJSON[object](s.t, s.must("GET", "/rules/"+id+"/status", ""))["status"]
}

func TestEKuipersExportRunsAndRunsAgainAfterARestart(t *testing.T) {
	broker := testbroker.Start(t)
	file, err := os.ReadFile("testdata/export.json")
	require.NoError(t, err)
	content := strings.ReplaceAll(string(file), "tcp://127.0.0.1:1883", broker.URL)
	results := broker.Subscribe(t, "result/#")
	s := start(t, func(c *Config) { c.Broker = broker.URL })

	s.must("POST", "/data/import", importBody(t, content))
	assert.Equal(t, normalize(fromJSON[object](t, content), nil), normalize(fromJSON[object](t, s.must("GET", "/data/export", "")), nil))
	broker.Publish(t, "plant/plates", `{"length":3,"width":4}`)
	results.Wait(t, 1)

	s = s.restart()
	assert.Equal(t, "running", s.ruleState("ruleArea"))
	assert.Equal(t, "stopped", s.ruleState("ruleSpread"))
	broker.Publish(t, "plant/plates", `{"length":5,"width":4}`)
	assert.Equal(t, []string{`{"area":12}`, `{"area":20}`}, results.Wait(t, 2))

	s.must("DELETE", "/udf/javascript/area", "")
	s = s.restart()
	assert.Equal(t, "stopped by error", s.ruleState("ruleArea"))
	s.define("area", "const area = () => 0")
	s.must("POST", "/rules/ruleArea/start", "")
	assert.Equal(t, "running", s.ruleState("ruleArea"))
}

func TestAFullImportSavesWhatItReplaces(t *testing.T) {
	s := start(t)
	s.define("add", addScript, "timeout", 1500, "tenant", "acme", "allowNet", []string{})
	before := s.must("GET", "/data/export", "")

	backup := s.send("POST", "/data/import", importBody(t, "{}")).header.Get("Denopool-Backup")
	assert.Equal(t, http.StatusNotFound, s.send("POST", "/call/add", "[1,2]").status)
	assert.Contains(t, s.logged(), backup)

	saved, err := os.ReadFile(backup)
	require.NoError(t, err)
	s.must("POST", "/data/import", importBody(t, "\uFEFF"+string(saved)))
	assert.JSONEq(t, before, s.must("GET", "/data/export", ""))
	assert.JSONEq(t, `{"result":3}`, s.must("POST", "/call/add", "[1,2]"))
}

func TestAFullImportThatCannotBeReadOrBackedUpChangesNothing(t *testing.T) {
	s := start(t)
	s.define("add", addScript)
	for _, content := range []string{"not json", "null", "[]", `{"scripts":`, `{"scripts":{"f":1}}`, `{"id":"a rule, by mistake"}`} {
		assert.Equal(t, http.StatusBadRequest, s.send("POST", "/data/import", importBody(t, content)).status, content)
	}
	assert.Equal(t, http.StatusBadRequest, s.send("POST", "/data/import?partial=yes", importBody(t, "{}")).status)

	require.NoError(t, os.WriteFile(filepath.Join(s.config.Data, "backups"), nil, 0o600))
	got := s.send("POST", "/data/import", importBody(t, "{}"))
	assert.Equal(t, http.StatusServiceUnavailable, got.status)
	assert.Contains(t, got.body, "cannot be saved")

	assert.JSONEq(t, `["add"]`, s.must("GET", "/udf/javascript", ""))
}

func TestAnImportRefusesByNameWhatIsNotSupported(t *testing.T) {
	s := start(t)
	got := s.send("POST", "/data/import", importBody(t, `{
		"tables": {"prices": "CREATE TABLE prices () WITH (DATASOURCE=\"p\")"},
		"portablePlugins": {"mirror": "{}"},
		"streams": {"s": "CREATE STREAM s () WITH (DATASOURCE=\"s\")"}}`))

	assert.Equal(t, http.StatusBadRequest, got.status)
	assert.Contains(t, got.body, "tables are not supported")
	assert.Contains(t, s.must("GET", "/data/import/status", ""), `"mirror":"portable plugins are not supported"`)
	assert.JSONEq(t, `["s"]`, s.must("GET", "/streams", ""))
}

func TestBrokerSettingsAreUsedExportedAndMasked(t *testing.T) {
	const password = "hunter2-secret"
	broker := testbroker.Start(t)
	results := broker.Subscribe(t, "out")
	s := start(t)
	s.must("PUT", "/metadata/sources/mqtt/confKeys/plant", toJSON(t, object{"server": broker.URL, "username": "u", "password": password}))
	s.must("PUT", "/metadata/sources/mqtt/confKeys/unused", toJSON(t, object{"server": broker.URL}))
	s.must("POST", "/streams", toJSON(t, object{"sql": `CREATE STREAM s () WITH (DATASOURCE="in", CONF_KEY="plant")`}))
	s.must("POST", "/rules", toJSON(t, object{"id": "r", "sql": "SELECT v FROM s", "actions": []object{
		{"mqtt": object{"server": broker.URL, "topic": "out", "username": "u", "password": password}},
	}}))
	broker.Publish(t, "in", `{"v":1}`)
	assert.Equal(t, []string{`[{"v":1}]`}, results.Wait(t, 1))

	described, settings := s.must("GET", "/rules/r", ""), s.must("GET", "/metadata/sources/yaml/mqtt", "")
	assert.NotContains(t, described+settings+s.must("GET", "/rules/r/status", "")+s.logged(), password)
	s.must("PUT", "/rules/r", described)
	moved := strings.Replace(described, broker.URL, "tcp://127.0.0.1:1", 1)
	assert.Equal(t, http.StatusBadRequest, s.send("PUT", "/rules/r", moved).status, "another broker is not sent this one's password")
	s.must("PUT", "/metadata/sources/mqtt/confKeys/plant", toJSON(t, fromJSON[object](t, settings)["plant"]))

	export := s.must("POST", "/data/export", `["r"]`)
	assert.Equal(t, 2, strings.Count(export, password), "putting back what was described keeps the passwords")
	assert.NotContains(t, export, "unused")

	s.must("DELETE", "/metadata/sources/mqtt/confKeys/plant", "")
	assert.Equal(t, http.StatusBadRequest, s.send("POST", "/rules/r/restart", "").status)
	s.must("POST", "/data/import", importBody(t, export))
	assert.JSONEq(t, export, s.must("GET", "/data/export", ""))
}
