package integration_test

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/testbroker"
)

const (
	manageScript = `{"id":"area","description":"area of a rectangle","script":"function area(x, y) { return x * y; }","isAgg":false}`
	manageStream = `() WITH (DATASOURCE="plant/plates", FORMAT="JSON")`
	manageRule   = `{"sql":"SELECT area(length, width) FROM plates WHERE length > 0","actions":[{"nop":{}}]}`
)

// manager runs client commands against one server.
type manager struct {
	t *testing.T
	*served
}

func newManager(t *testing.T) manager {
	t.Helper()
	return manager{t, serve(t, "--broker", testbroker.Start(t).URL)}
}

func (m manager) ok(args ...string) string {
	m.t.Helper()
	out := m.CLI(m.t, args...)
	require.Zero(m.t, out.Code, "%v: %s", args, out.Stderr)
	return out.Stdout
}

func (m manager) fails(cause string, args ...string) {
	m.t.Helper()
	out := m.CLI(m.t, args...)
	assert.Equal(m.t, 1, out.Code, args)
	assert.Empty(m.t, out.Stdout, args)
	assert.Contains(m.t, out.Stderr, cause, args)
}

func (m manager) fill() {
	m.t.Helper()
	m.ok("create", "script", manageScript)
	m.ok("create", "stream", "plates", manageStream)
	m.ok("create", "rule", "r1", manageRule)
}

func (m manager) assertCall(path, args, result string) {
	m.t.Helper()
	_, body := m.Request(m.t, http.MethodPost, path, args)
	assert.JSONEq(m.t, `{"result":`+result+`}`, body)
}

func TestManageScripts(t *testing.T) {
	m := manager{t, serve(t)}
	assert.Equal(t, "No JavaScript functions are found.\n", m.ok("show", "scripts"))
	assert.Equal(t, "JavaScript function area is created.\n", m.ok("create", "script", manageScript))
	m.fails("already exists", "create", "script", manageScript)
	m.fails("SyntaxError", "create", "script", `{"id":"bad","script":"function bad( {"}`)
	m.fails("not valid JSON", "create", "script", `{oops`)
	assert.Equal(t, "[\n  \"area\"\n]\n", m.ok("show", "scripts"))
	assert.JSONEq(t, manageScript, m.ok("describe", "script", "area"))
	m.fails("ghost", "describe", "script", "ghost")

	m.ok("update", "script", "-f", tempFile(t, "area.json", "\uFEFF"+strings.ReplaceAll(manageScript, "x * y", "x + y")+"\r\n"))
	m.assertCall("/call/area", "[3,4]", "7")

	m.fails("area?x", "drop", "script", "area?x")
	assert.Equal(t, "JavaScript function area is dropped\n", m.ok("drop", "script", "area"))
	m.fails("area", "drop", "script", "area")
}

func TestManageScriptsFromSourceFiles(t *testing.T) {
	m := manager{t, serve(t)}
	const plain = "// As the maker wrote it.\nfunction twice(x) { return 2 * x; }\n"
	m.ok("create", "script", tempFile(t, "twice.js", plain))
	m.assertCall("/call/twice", "[4]", "8")
	var stored map[string]any
	require.NoError(t, json.Unmarshal([]byte(m.ok("describe", "script", "twice")), &stored))
	assert.Equal(t, plain, stored["script"])

	entry := tempFile(t, "entry.ts", `import { factor } from "./factor.ts"; export const times = (x: number): number => factor * x;`)
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(entry), "factor.ts"), []byte("export const factor: number = 5;"), 0o600))
	m.ok("create", "script", "scale", "-f", entry, "--func", "times", "--timeout", "2s", "--tenant", "acme", "--agg")
	m.assertCall("/call/scale", "[4]", "20")
	require.NoError(t, json.Unmarshal([]byte(m.ok("describe", "script", "scale")), &stored))
	assert.Subset(t, stored, map[string]any{"timeout": "2s", "tenant": "acme", "isAgg": true})

	m.fails("--func", "create", "script", entry)
	m.fails("not UTF-8", "create", "script", tempFile(t, "latin1.json", strings.ReplaceAll(manageScript, "rectangle", "fl\xe4che")))
	m.fails("broken.js:2", "create", "script", tempFile(t, "broken.js", "\nfunction broken( {"))

	cmd := command(t, "create", "script", manageScript, "--server", m.URL)
	cmd.Env = append(cmd.Env, "DENOPOOL_TIMEOUT=1s")
	require.Zero(t, finish(t, cmd).Code)
	assert.JSONEq(t, manageScript, m.ok("describe", "script", "area"), "the server's variables stay out of definitions")
}

func TestManageStreams(t *testing.T) {
	m := manager{t, serve(t)}
	assert.Equal(t, "No stream definitions are found.\n", m.ok("show", "streams"))
	assert.Equal(t, "Stream plates is created.\n", m.ok("create", "stream", "plates", manageStream))
	m.fails("already exists", "create", "stream", "plates", manageStream)
	m.fails("WITH", "create", "stream", "oops", "WITH")
	m.ok("create", "stream", "-f", tempFile(t, "typed.txt", `typed (id BIGINT) WITH (DATASOURCE="plant/typed")`))
	m.ok("update", "stream", "-f", tempFile(t, "typed.sql", "-- wider\r\nCREATE STREAM typed (id BIGINT, a ARRAY(FLOAT), p STRUCT(x STRING))\r\n"+
		`WITH (DATASOURCE="plant/typed", FORMAT="JSON", STRICT_VALIDATION="true");`))
	assert.Equal(t, "plates\ntyped\n", m.ok("show", "streams"))
	assert.Equal(t, "Fields\n"+strings.Repeat("-", 80)+"\nid\tbigint\na\tarray(float)\np\tstruct(x string)\n\n"+
		"DATASOURCE: plant/typed\nFORMAT: JSON\nSTRICT_VALIDATION: true\n", m.ok("describe", "stream", "typed"))
	assert.Equal(t, "Stream typed is dropped.\n", m.ok("drop", "stream", "typed"))
	m.fails("typed", "describe", "stream", "typed")
}

func TestManageRules(t *testing.T) {
	m := newManager(t)
	assert.Equal(t, "No rule definitions are found.\n", m.ok("show", "rules"))
	m.fill()
	m.fails("already exists", "create", "rule", "r1", manageRule)
	m.fails(`"r3"`, "create", "rule", "r2", `{"id":"r3"}`)
	m.ok("create", "rule", "r2", "-f", tempFile(t, "r2.json", manageRule))
	assert.Contains(t, m.ok("validate", "rule", "r4", manageRule), "validated")
	m.fails("nofn", "validate", "rule", "r4", strings.ReplaceAll(manageRule, "area", "nofn"))
	m.ok("update", "rule", "r2", strings.ReplaceAll(manageRule, "> 0", "> 5"))
	assert.Contains(t, m.ok("describe", "rule", "r2"), "length > 5")
	assert.Equal(t, "Rule r2 is dropped.\n", m.ok("drop", "rule", "r2"))
	assert.Equal(t, 1, strings.Count(m.ok("show", "rules"), `"id"`))

	for _, step := range [][2]string{{"stop", "stopped"}, {"start", "running"}, {"restart", "running"}} {
		assert.Contains(t, m.ok(step[0], "rule", "r1"), "Rule r1 was "+step[0])
		require.Eventually(t, func() bool {
			return strings.Contains(m.CLI(t, "getstatus", "rule", "r1").Stdout, `"status": "`+step[1]+`"`)
		}, patience, pollInterval)
	}
	for _, verb := range []string{"describe", "getstatus", "start", "stop", "restart", "drop"} {
		m.fails("ghost", verb, "rule", "ghost")
	}
}

func TestManageExportAndImport(t *testing.T) {
	m := newManager(t)
	m.fill()
	dir := t.TempDir()
	all, one, set := filepath.Join(dir, "all.json"), filepath.Join(dir, "one.json"), filepath.Join(dir, "set.json")
	assert.Equal(t, "export configuration success\n", m.ok("export", "data", all))
	m.ok("export", "data", one, "-r", `["r1"]`)
	assert.Equal(t, "exported 1 streams, 0 tables and 1 rules\n", m.ok("export", "ruleset", set))
	info, err := os.Stat(all)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm(), "an export holds passwords")
	saved, err := os.ReadFile(all)
	require.NoError(t, err)
	assert.JSONEq(t, string(saved), m.ok("export", "data", "-"))

	m.ok("create", "script", `{"id":"extra","script":"function extra() {}"}`)
	m.ok("import", "data", "-f", one, "-s", "false", "-p", "true")
	assert.Equal(t, "imported 1 streams, 0 tables and 1 rules\n", m.ok("import", "ruleset", "-f", set))
	m.fails("line 2", "import", "data", "-f", tempFile(t, "cut.json", "{\n\"streams\": oops"))
	m.fails("missing.json", "import", "data", "-f", filepath.Join(dir, "missing.json"))
	m.fails("scripts/bad:", "import", "data", "-p", "true", "-f", tempFile(t, "bad.json", `{"scripts":{"bad":"{\"id\":\"bad\",\"script\":\"(\"}"}}`))
	assert.Contains(t, m.ok("getstatus", "import"), `"bad"`)
	assert.JSONEq(t, `["area","extra"]`, m.ok("show", "scripts"))

	full := m.CLI(t, "import", "data", "-f", all)
	require.Zero(t, full.Code, full.Stderr)
	assert.JSONEq(t, `["area"]`, m.ok("show", "scripts"))
	backup := regexp.MustCompile(`saved what it had to (.*)`).FindStringSubmatch(full.Stderr)
	require.NotNil(t, backup, full.Stderr)
	m.ok("import", "data", backup[1])
	assert.JSONEq(t, `["area","extra"]`, m.ok("show", "scripts"))

	m.Kill(t)
	m.fails("denopool serve", "export", "data", all)
	kept, err := os.ReadFile(all)
	require.NoError(t, err)
	assert.Equal(t, saved, kept, "a failed export keeps the last one")
}

func TestManageWithAToken(t *testing.T) {
	const token = "a-token-long-enough-for-any-server"
	m := manager{t, serve(t, "--token", token)}
	m.fails("DENOPOOL_TOKEN", "show", "scripts")
	m.ok("show", "scripts", "--token", token)
	m.ok("workers", "--token-file", tempFile(t, "token", token+"\r\n"))
}

func TestManageOverTLS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`["a\u001b[2Jb"]`))
	}))
	defer server.Close()
	m := manager{t, &served{URL: server.URL}}
	m.fails("--tls-ca", "show", "streams")
	authority := tempFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	assert.Equal(t, `a\u001b[2Jb`+"\n", m.ok("show", "streams", "--tls-ca", authority))
}
