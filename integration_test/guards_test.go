package integration_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

// guardedPool starts a pool with source as the module "m".
func guardedPool(t testing.TB, config pool.Config, source string) *pool.Pool {
	t.Helper()
	config.Modules = append([]pool.Module{{Name: "m", Source: source}}, config.Modules...)
	p, err := pool.New(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

func guardScript(t testing.TB, name string) string {
	t.Helper()
	source, err := os.ReadFile(filepath.Join("testdata", "guards", name))
	require.NoError(t, err)
	return string(source)
}

// guardResult calls a function of "m" that must succeed.
func guardResult[T any](t testing.TB, p *pool.Pool, name string, args ...any) T {
	t.Helper()
	result, err := pool.Call[T](t.Context(), p.Func("m", name), args...)
	require.NoError(t, err)
	return result
}

// guardError calls a function of "m" and returns only its error.
func guardError(t testing.TB, p *pool.Pool, name string, args ...any) error {
	_, err := pool.Call[any](t.Context(), p.Func("m", name), args...)
	return err
}

// guardSite is a web server on loopback that counts the connections made to it.
type guardSite struct {
	*httptest.Server
	Address     string
	Port        int
	Connections atomic.Int64
}

// startGuardSite serves handler, or "ok" if that is nil, on a loopback address.
func startGuardSite(t testing.TB, host string, handler http.Handler) *guardSite {
	t.Helper()
	site := newGuardSite(t, host, handler)
	site.Start()
	return site
}

func startGuardSiteTLS(t testing.TB, certificate tls.Certificate, handler http.Handler) *guardSite {
	t.Helper()
	site := newGuardSite(t, "127.0.0.1", handler)
	site.TLS, site.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{certificate}}, true
	site.StartTLS()
	return site
}

func newGuardSite(t testing.TB, host string, handler http.Handler) *guardSite {
	t.Helper()
	if handler == nil {
		handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if to := r.URL.Query().Get("to"); to != "" {
				http.Redirect(w, r, to, http.StatusFound)
				return
			}
			_, _ = fmt.Fprint(w, "ok")
		})
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	require.NoError(t, err)
	site := &guardSite{Address: listener.Addr().String(), Port: listener.Addr().(*net.TCPAddr).Port}
	site.Server = &httptest.Server{Listener: listener, Config: &http.Server{
		Handler:  handler,
		ErrorLog: log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				site.Connections.Add(1)
			}
		},
	}}
	t.Cleanup(func() {
		site.CloseClientConnections()
		site.Close()
	})
	return site
}

// at gives the site's URL under another host.
func (s *guardSite) at(host string) string { return fmt.Sprintf("http://%s:%d/", host, s.Port) }
