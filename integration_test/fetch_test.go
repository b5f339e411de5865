package integration_test

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

// fetchRoutes is the server that testdata/guards/fetch.js talks to.
func fetchRoutes() http.Handler {
	number := func(r *http.Request, name string) int {
		n, _ := strconv.Atoi(r.URL.Query().Get(name))
		return n
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{
			"Method": r.Method, "URL": r.URL.String(), "Host": r.Host, "Header": r.Header, "Length": r.ContentLength, "Body": string(body),
		})
	})
	routes.HandleFunc("/mirror", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		_, _ = w.Write(body)
	})
	routes.HandleFunc("/duplex", func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		buffer := make([]byte, 64)
		for err := control.Flush(); err == nil; _ = control.Flush() {
			var n int
			n, err = r.Body.Read(buffer)
			_, _ = w.Write(buffer[:n])
		}
	})
	routes.HandleFunc("/bytes", func(w http.ResponseWriter, r *http.Request) {
		body := make([]byte, number(r, "n"))
		for i := range body {
			body[i] = byte(i % 251)
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body)
	})
	routes.HandleFunc("/status", func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(number(r, "code")) })
	routes.HandleFunc("/cookies", func(w http.ResponseWriter, _ *http.Request) { w.Header()["Set-Cookie"] = []string{"a=1", "b=2"} })
	routes.HandleFunc("/gzip", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		_, _ = zipped.Write(bytes.Repeat([]byte("squeezed "), 100))
		_ = zipped.Close()
	})
	routes.HandleFunc("/redirect", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.URL.Query().Get("to"), number(r, "code"))
	})
	routes.HandleFunc("/chain", func(w http.ResponseWriter, r *http.Request) {
		if left := number(r, "left"); left > 0 {
			http.Redirect(w, r, fmt.Sprint("/chain?left=", left-1), http.StatusFound)
		}
	})
	routes.HandleFunc("/stall", func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Length"] = r.URL.Query()["length"]
		_, _ = io.WriteString(w, r.URL.Query().Get("first"))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	routes.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		_, _ = io.WriteString(w, "abc")
	})
	routes.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	routes.HandleFunc("/drop", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	return routes
}

func TestFetchBehavesAsDenos(t *testing.T) {
	site, other := startGuardSite(t, "127.0.0.1", fetchRoutes()), startGuardSite(t, "127.0.0.1", fetchRoutes())
	source := guardScript(t, "fetch.js")
	var stderr bytes.Buffer
	plain := exec.CommandContext(t.Context(), "deno", "run", "--no-config", "--allow-net=127.0.0.1",
		tempFile(t, "plain.js", source+"console.log(await run(...Deno.args)); Deno.exit()"), site.URL, other.URL)
	plain.Stderr = &stderr
	output, err := plain.Output()
	require.NoError(t, err, stderr.String())
	var want map[string]any
	require.NoError(t, json.Unmarshal(output, &want))
	require.NotEmpty(t, want)

	// A worker's first module runs in its main realm, and later ones each in their own.
	p := guardedPool(t, pool.Config{Network: pool.Allow("127.0.0.1"), MaxSize: 1, Modules: []pool.Module{{Name: "later", Source: source}}}, source)
	for _, module := range []string{"m", "later"} {
		text, err := pool.Call[string](t.Context(), p.Func(module, "run"), site.URL, other.URL)
		require.NoError(t, err)
		var got map[string]any
		require.NoError(t, json.Unmarshal([]byte(text), &got))
		for name := range want {
			assert.Equal(t, want[name], got[name], "%s in %s", name, module)
		}
	}
}

func TestFetchTrustsAPrivateCAOnlyWhenGiven(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	issue := func(subject, issuer *x509.Certificate) []byte {
		subject.NotBefore, subject.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, subject, issuer, public, private)
		require.NoError(t, err)
		return der
	}
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "test CA"}, IsCA: true, BasicConstraintsValid: true}
	caPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issue(ca, ca)})
	leaf := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "site"}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, ca)
	site := startGuardSiteTLS(t, tls.Certificate{Certificate: [][]byte{leaf}, PrivateKey: private},
		http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }))

	for _, network := range []pool.Network{pool.AllowAll(), pool.Deny("2001:db8::*")} {
		p := guardedPool(t, pool.Config{Network: network, RootCAs: caPEM}, fetchTextScript)
		assert.Equal(t, "HTTP/2.0", guardResult[string](t, p, "get", site.URL))
		assert.Equal(t, "HTTP/2.0", guardResult[string](t, p, "get", fmt.Sprint("https://localhost:", site.Port)))
	}
	var failure *pool.RuntimeError
	require.ErrorAs(t, guardError(t, guardedPool(t, pool.Config{Network: pool.AllowAll()}, fetchTextScript), "get", site.URL), &failure)
	assert.ErrorContains(t, failure.Cause, "certificate")
}

func TestFetchesEndWithTheirCall(t *testing.T) {
	var open, started atomic.Int64
	site := startGuardSite(t, "127.0.0.1", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/started" {
			_, _ = fmt.Fprint(w, started.Load())
			return
		}
		open.Add(1)
		defer open.Add(-1)
		started.Add(1)
		fetchRoutes().ServeHTTP(w, r)
	}))
	p := guardedPool(t, pool.Config{Network: pool.AllowAll(), MaxSize: 1}, `
		let unread, continued = false;
		export async function leave(at) {
			(async () => { while (true) await fetch(at + "/hang").catch(() => continued = true) })();
			unread = await fetch(at + "/stall?first=a");
			while (await (await fetch(at + "/started")).json() < 2);
			return Deno.pid;
		}
		export const after = async () => [Deno.pid, continued, await unread.text().catch((error) => error.message)]`)

	pid := guardResult[float64](t, p, "leave", site.URL)
	require.Eventually(t, func() bool { return open.Load() == 0 }, patience, pollInterval)
	assert.JSONEq(t, fmt.Sprintf(`[%.0f, false, "The response's body ended with the call that fetched it"]`, pid),
		string(guardResult[json.RawMessage](t, p, "after")))
	assert.EqualValues(t, 2, started.Load())
}

func TestFetchStreamsBodiesLargerThanTheMemoryLimit(t *testing.T) {
	const size = 256 << 20
	site := startGuardSite(t, "127.0.0.1", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		uploaded, _ := io.Copy(io.Discard, r.Body)
		chunk := make([]byte, 1<<16)
		for range uploaded >> 16 {
			_, _ = w.Write(chunk)
		}
	}))
	p := guardedPool(t, pool.Config{Network: pool.AllowAll(), MemoryLimit: 128 << 20}, `
		export async function relay(url, size) {
			const chunk = new Uint8Array(1 << 16);
			const body = new ReadableStream({ pull: (c) => (size -= chunk.length) < 0 ? c.close() : c.enqueue(chunk) });
			let total = 0;
			for await (const part of (await fetch(url, { method: "POST", body })).body) total += part.length;
			return total;
		}`)
	assert.Equal(t, size, guardResult[int](t, p, "relay", site.URL, size))
}
