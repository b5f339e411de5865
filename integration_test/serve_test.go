package integration_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// serveMust sends a request that has to succeed, and returns the body of its reply.
func serveMust(t testing.TB, s *served, method, path, body string) string {
	t.Helper()
	status, reply := s.Request(t, method, path, body)
	require.Less(t, status, 300, "%s %s: %s", method, path, reply)
	return reply
}

func serveDefine(t testing.TB, s *served, id, script string) {
	t.Helper()
	serveMust(t, s, "PUT", "/udf/javascript/"+id, fmt.Sprintf(`{"id":%q,"script":%q}`, id, script))
}

func serveAwaitLog(t testing.TB, s *served, text string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(s.Log.String(), text) }, patience, pollInterval, text)
}

func TestServerPage(t *testing.T) {
	page, err := os.ReadFile("../docs/server.md")
	require.NoError(t, err)
	followPage(t, tempFile(t, "server.md", strings.ReplaceAll(string(page), "localhost:9081", serve(t).URL)), t.TempDir())
}

func TestServeKeepsEveryAcknowledgedChangeThroughKill(t *testing.T) {
	s := serve(t)
	acknowledged := make(chan string, 10_000)
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			for i := 0; ; i++ {
				id := fmt.Sprintf("f%d_%d", writer, i)
				body := fmt.Sprintf(`{"id":%q,"script":"const %s = () => '%s'"}`, id, id, id)
				if status, _, _ := s.try(t.Context(), "POST", "/udf/javascript", body); status != http.StatusCreated {
					return
				}
				acknowledged <- id
			}
		})
	}
	require.Eventually(t, func() bool { return len(acknowledged) >= 20 }, patience, pollInterval)
	s.Kill(t)
	writers.Wait()
	close(acknowledged)

	s = serveFrom(t, s.Data)
	for id := range acknowledged {
		assert.JSONEq(t, `{"result":"`+id+`"}`, serveMust(t, s, "POST", "/call/"+id, "[]"))
	}
}

func TestServeDrainsOnSIGTERM(t *testing.T) {
	s := serve(t)
	serveDefine(t, s, "slow", `function slow() { log("begun"); return new Promise((r) => setTimeout(r, 1000, "finished")) }`)
	var call sync.WaitGroup
	call.Go(func() {
		_, reply, err := s.try(t.Context(), "POST", "/call/slow", "[]")
		assert.NoError(t, err)
		assert.JSONEq(t, `{"result":"finished"}`, reply)
	})
	serveAwaitLog(t, s, "begun")

	assert.Equal(t, 0, s.Stop(t))
	call.Wait()
}

func TestServeRefusesAFolderInUseOrDamaged(t *testing.T) {
	s := serve(t)
	serveDefine(t, s, "kept", "const kept = () => 1")

	second := denopool(t, "serve", "--listen", "127.0.0.1:0", "--data", s.Data)
	assert.Equal(t, 1, second.Code)
	assert.Contains(t, second.Stderr, "in use by another process")
	serveMust(t, s, "POST", "/call/kept", "[]")
	s.Stop(t)

	file := filepath.Join(s.Data, "definitions.db")
	require.NoError(t, os.Truncate(file, 10_000))
	damaged := denopool(t, "serve", "--listen", "127.0.0.1:0", "--data", s.Data)
	assert.Equal(t, 1, damaged.Code)
	assert.Contains(t, damaged.Stderr, file+": it is damaged")
}

func TestServeRefusesWrongUsage(t *testing.T) {
	for flags, reason := range map[string]string{
		"--listen 0.0.0.0:0":       "needs a token",
		"--tls-cert cert.pem":      "go together",
		"--token-file absent":      "--token-file",
		"--spool-size 12":          "--spool-size",
		"--broker ftp://127.0.0.1": "--broker",
	} {
		refused := denopool(t, append([]string{"serve", "--listen", "127.0.0.1:0", "--data", t.TempDir()}, strings.Fields(flags)...)...)
		assert.Equal(t, 2, refused.Code, flags)
		assert.Contains(t, refused.Stderr, reason)
	}
}

func TestServeReadsItsTokenFromAVariableOrAFile(t *testing.T) {
	const token = "open-sesame"
	check := func(s *served) {
		status, _ := s.Request(t, "GET", "/rules", "")
		assert.Equal(t, http.StatusUnauthorized, status)
		assert.Equal(t, 0, s.CLI(t, "show", "rules", "--token", token).Code)
		assert.NotContains(t, s.Log.String(), token)
	}
	check(serve(t, "--token-file", tempFile(t, "token", "\uFEFF"+token+"\r\n")))
	t.Setenv("DENOPOOL_TOKEN", token)
	check(serve(t, "--log-level", "trace"))
}

func TestServeWarnsOfAVariableThatIsNoSetting(t *testing.T) {
	t.Setenv("DENOPOOL_TOKN", "open-sesame")
	t.Setenv("denopool_deny_net", "10.0.0.0/8")
	t.Setenv("DENOPOOL_WORKERS", "1")
	log := serve(t).Log.String()
	assert.Contains(t, log, `names="DENOPOOL_TOKN denopool_deny_net"`)
	assert.NotContains(t, log, "open-sesame")
}
