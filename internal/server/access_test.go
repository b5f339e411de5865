package server

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAddressOtherThanLoopbackNeedsAToken(t *testing.T) {
	for _, address := range []string{":9081", "0.0.0.0:9081", "[::]:9081", "192.0.2.1:9081"} {
		_, err := resolve(Config{Listen: address})
		require.ErrorIs(t, err, ErrNeedsToken, address)
		_, err = resolve(Config{Listen: address, Token: "t"})
		require.NoError(t, err, address)
	}
}

func TestWebPagesAreKeptOut(t *testing.T) {
	s := start(t)
	for _, c := range []struct {
		header, value string
		status        int
	}{
		{"Origin", "https://example.com", 403},
		{"Origin", "null", 403},
		{"Origin", "http://localhost:3000", 403},
		{"Sec-Fetch-Site", "cross-site", 403},
		{"Sec-Fetch-Site", "same-site", 403},
		{"Sec-Fetch-Site", "none", 200},
		{"Host", "rebound.example.com:9081", 403},
		{"Host", "127.0.0.1.example.com", 403},
		{"Host", "LOCALHOST:9081", 200},
		{"Host", "[::1]:9081", 200},
	} {
		for _, method := range []string{"GET", "POST"} {
			got := s.send(method, "/data/export", "[]", c.header, c.value)
			assert.Equal(t, c.status, got.status, "%s with %s: %s", method, c.header, c.value)
			assert.Empty(t, got.header.Get("Access-Control-Allow-Origin"))
		}
	}
}

func TestATokenGuardsAllButTheProbesOverTLS(t *testing.T) {
	const token = "correct-horse"
	issuer := httptest.NewTLSServer(http.NotFoundHandler())
	defer issuer.Close()
	s := start(t, func(c *Config) { c.Token, c.Certificate = token, &issuer.TLS.Certificates[0] })
	s.client = issuer.Client()
	require.True(t, strings.HasPrefix(s.url, "https://"))

	for _, path := range []string{"/udf/javascript", "/data/export", "/workers", "/metrics", "/ping"} {
		for _, wrong := range []string{"", token, "Bearer", "Bearer correct", "Basic " + token} {
			assert.Equal(t, http.StatusUnauthorized, s.send("GET", path, "", "Authorization", wrong).status, "%s %q", path, wrong)
		}
		assert.Equal(t, http.StatusOK, s.send("GET", path, "", "Authorization", "bearer "+token, "Host", "pool.example.com").status)
	}
	s.must("GET", "/healthz", "")
	s.must("GET", "/readyz", "")
	assert.NotContains(t, s.logged(), token)
}

func TestAClientThatNeverFinishesItsHeadersIsDropped(t *testing.T) {
	t.Parallel()
	s := start(t)
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, "POST /call/f HTTP/1.1\r\nHost: localhost\r\n")
	require.NoError(t, err)

	_, err = io.ReadAll(conn)
	require.NoError(t, err, "the server should have closed the connection")
}
