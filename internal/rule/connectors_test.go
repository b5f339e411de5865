package rule

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/rule/mqtt"
	"github.com/denopool/denopool/internal/testbroker"
)

func TestEveryQoSKeepsOrder(t *testing.T) {
	t.Parallel()
	for qos := range 3 {
		broker := testbroker.Start(t)
		out, n := broker.Subscribe(t, "out"), newNode(t, broker)
		n.catalog["sourceConfig mqtt default"] = fmt.Sprintf(`{"qos":%d}`, qos)
		n.start("SELECT v FROM demo", "", toTopic(broker, "out", fmt.Sprintf(`,"qos":%d`, qos)))
		broker.Publish(t, "in", numbered(1, 2000)...)
		assert.Equal(t, numbered(1, 2000), out.Wait(t, 2000))
		unconfirmed := map[int]int{0: 2000}[qos]
		n.await("source_demo_0_qos0_total", unconfirmed)
		n.await("sink_mqtt_0_0_qos0_total", unconfirmed)
	}
}

func TestWildcardsTopicTemplatesAndRetainedResults(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	n := newNode(t, broker)
	n.catalog["stream demo"] = `CREATE STREAM demo () WITH (DATASOURCE="plant/+/meter/#")`
	n.start("SELECT meta(topic) AS t FROM demo", "", toTopic(broker, "out/{{.t}}", `,"retained":true`))
	broker.Publish(t, "plant/a/meter/b/c", "{}")
	n.await("sink_mqtt_0_0_records_out_total", 1)
	late := broker.Subscribe(t, "out/#")
	assert.Equal(t, []string{`{"t":"plant/a/meter/b/c"}`}, late.Wait(t, 1))
	assert.Equal(t, []string{"out/plant/a/meter/b/c"}, late.Topics())
}

func TestTLSAndPassword(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // has a certificate for 127.0.0.1
	port := donor.Listener.Addr().(*net.TCPAddr).Port
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	dir := t.TempDir()
	file := func(name string, data []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})
	certificateFile, passwords := file("cert", certificate), file("passwords", nil)
	require.NoError(t, exec.Command("mosquitto_passwd", "-b", passwords, "plant", "hunter2").Run())
	broker := testbroker.Start(t, "password_file "+passwords, fmt.Sprintf("listener %d 127.0.0.1", port),
		"certfile "+certificateFile, "keyfile "+file("key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	out, n := broker.Subscribe(t, "out"), newNode(t, broker)
	secure := fmt.Sprintf(`"server":"ssl://127.0.0.1:%d","username":"plant","password":"hunter2"`, port)
	trusted := fmt.Sprintf(`%s,"rootCaPath":%q`, secure, certificateFile)

	for settings, want := range map[string]string{secure: "certificate", trusted + `,"password":"wrong"`: "not Authorized"} {
		n.catalog["sourceConfig mqtt default"] = "{" + settings + "}"
		require.NoError(t, n.Start(n.plan("SELECT v FROM demo", "")))
		n.awaitMessage(want)
	}
	n.catalog["sourceConfig mqtt default"] = "{" + trusted + "}"
	n.start("SELECT v FROM demo", "", toTopic(broker, "out", fmt.Sprintf(`,%s,"rootCARaw":%q`, secure, base64.StdEncoding.EncodeToString(certificate))))
	broker.Publish(t, "in", numbered(1, 100)...)
	assert.Equal(t, numbered(1, 100), out.Wait(t, 100))
}

func TestProtocolVersion31AndCredentialsInTheURL(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	out, n := broker.Subscribe(t, "out"), newNode(t, broker)
	n.catalog["sourceConfig mqtt default"] = `{"protocolVersion":"3.1","server":"mqtt://plant:hunter2@` + broker.Address + `"}`
	n.start("SELECT v FROM demo", "")
	broker.Publish(t, "in", `{"v":1}`)
	assert.Equal(t, numbered(1, 1), out.Wait(t, 1))
	assert.Regexp(t, `as denopool\w+ \(p1, c0, k30, u'plant'\)`, broker.Log())
}

func TestWebSocket(t *testing.T) {
	t.Parallel()
	donor := httptest.NewServer(nil)
	port := donor.Listener.Addr().(*net.TCPAddr).Port
	donor.Close()
	broker := testbroker.Start(t, fmt.Sprintf("listener %d 127.0.0.1", port), "protocol websockets", "socket_domain ipv4")
	out, n := broker.Subscribe(t, "out"), newNode(t, broker)
	server := fmt.Sprintf(`"server":"ws://127.0.0.1:%d/mqtt"`, port)
	n.catalog["sourceConfig mqtt default"] = "{" + server + "}"
	n.start("SELECT v FROM demo", "", toTopic(broker, "out", ","+server))
	broker.Publish(t, "in", numbered(1, 100)...)
	assert.Equal(t, numbered(1, 100), out.Wait(t, 100))
}

func TestResubscribesAtABrokerThatForgot(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t, "persistence false")
	n := newNode(t, broker)
	n.start("SELECT v FROM demo", "")
	broker.Restart()
	n.await("source_demo_0_sessions_lost_total", 1)
	out := broker.Subscribe(t, "out")
	broker.Publish(t, "in", `{"v":1}`)
	assert.Equal(t, numbered(1, 1), out.Wait(t, 1))
}

func TestOversizedMessageCostsOnlyItself(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	out, n := broker.Subscribe(t, "out"), newNode(t, broker)
	n.start("SELECT length(v) AS v FROM demo", "")
	broker.Publish(t, "in", strings.Repeat(" ", mqtt.MaxPayloadBytes+1), `{"v":"`+strings.Repeat("x", 5<<20)+`"}`)
	assert.Equal(t, numbered(5<<20, 5<<20), out.Wait(t, 1))
	assert.Contains(t, n.Status("r").fields["source_demo_0_last_exception"], "the limit is")
}

func TestRESTRetriesOutagesAndDropsRejections(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	got := make(chan string, 10)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case !mended.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case string(body) == `{"v":2}`:
			http.Error(w, "no twos", http.StatusBadRequest)
		default:
			got <- fmt.Sprint(r.Method, " ", r.URL, " ", r.Header["Content-Type"], r.Header["X-Key"], " ", string(body))
		}
	}))
	defer endpoint.Close()
	broker := testbroker.Start(t)
	n := newNode(t, broker)
	n.start("SELECT v FROM demo", "", `{"rest":{"url":"`+endpoint.URL+`/v/{{.v}}","method":"post","headers":{"X-Key":"k"},"sendSingle":true}}`)
	broker.Publish(t, "in", numbered(1, 3)...)
	n.awaitMessage("503")
	mended.Store(true)
	n.await("sink_rest_0_0_records_out_total", 2)
	assert.Equal(t, `POST /v/1 [application/json] [k] {"v":1}`, <-got)
	assert.Equal(t, `POST /v/3 [application/json] [k] {"v":3}`, <-got)
	assert.Contains(t, n.Status("r").fields["sink_rest_0_0_last_exception"], "no twos")
	assert.Empty(t, n.Status("r").Message)
}
