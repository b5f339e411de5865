package server

import (
	"crypto/tls"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/micro"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/server/cluster"
	"github.com/denopool/denopool/internal/testnats"
	"github.com/denopool/denopool/pool"
)

func onNATS(url string) func(*Config) { return func(c *Config) { c.NATS.URL = url } }

func TestNATSAnswersAsHTTPDoes(t *testing.T) {
	nats := testnats.Start(t)
	conn := nats.Connect()
	s := start(t, onNATS(nats.URL))
	s.define("add", addScript+`
		var tools = { fail() { throw new Error("two\r\nlines") }, *count() { yield 1; yield 2 } }
		function* endless() { for (;;) yield "x".repeat(10000) }
		const huge = () => "x".repeat(2 << 20)`)

	for _, c := range [][2]string{
		{"add", "[3,4]"}, {"add", "[1,2]\n[3,4]"}, {"add", "[oops"}, {"ghost", "[]"}, {"add/tools.fail", ""}, {"add/tools.count", "[]"},
	} {
		want := s.send("POST", "/call/"+c[0], c[1])
		got, err := conn.Request("denopool.call."+strings.Replace(c[0], "/", ".", 1), []byte(c[1]), patience)
		require.NoError(t, err)
		assert.Equal(t, want.body, string(got.Data))
		if want.status != http.StatusOK {
			assert.Equal(t, toJSON(t, want.status), got.Header.Get(micro.ErrorCodeHeader))
		}
	}
	for _, name := range []string{"huge", "endless"} {
		got, err := conn.Request("denopool.call.add."+name, nil, patience)
		require.NoError(t, err)
		assert.Contains(t, string(got.Data), "max_payload")
	}

	info, err := conn.Request("$SRV.INFO.denopool", nil, patience)
	require.NoError(t, err)
	assert.Contains(t, fromJSON[micro.Info](t, string(info.Data)).Endpoints,
		micro.EndpointInfo{Name: "call", Subject: "denopool.call.>", QueueGroup: "denopool"})
}

func TestNoReplyGoesToAReservedSubject(t *testing.T) {
	nats := testnats.Start(t)
	conn := nats.Connect()
	start(t, onNATS(nats.URL), func(c *Config) { c.Pool.MaxSize = 1 }).define("add", addScript)
	replies, err := conn.SubscribeSync("*.*.reply")
	require.NoError(t, err)

	for _, subject := range []string{"denopool.call.add", "denopool.workers"} {
		for _, to := range []string{"$KV.denopool.reply", "denopool.released.reply", "own.inbox.reply"} {
			require.NoError(t, conn.PublishRequest(subject, to, []byte("[1,2]")))
		}
		first, err := replies.NextMsg(patience)
		require.NoError(t, err)
		assert.Equal(t, "own.inbox.reply", first.Subject)
	}
}

func TestConflictingCreatesHaveOneWinner(t *testing.T) {
	nats := testnats.Start(t)
	nodes := []*testServer{start(t, onNATS(nats.URL)), start(t, onNATS(nats.URL)), start(t, onNATS(nats.URL))}
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		winners := make(chan int, len(nodes))
		var creating sync.WaitGroup
		for i, node := range nodes {
			creating.Go(func() {
				definition := toJSON(t, object{"id": id, "script": "const " + id + " = () => " + toJSON(t, i)})
				if node.send("POST", "/udf/javascript", definition).status == http.StatusCreated {
					winners <- i
				}
			})
		}
		creating.Wait()
		require.Len(t, winners, 1)
		want := toJSON(t, object{"result": <-winners})
		for _, node := range nodes {
			assert.JSONEq(t, want, node.must("POST", "/call/"+id, ""))
		}
	}
}

func TestASingleNodesDataMovesIntoACluster(t *testing.T) {
	alone := start(t)
	alone.define("add", addScript)
	export := alone.must("GET", "/data/export", "")
	nats := testnats.Start(t)
	first := start(t, onNATS(nats.URL))
	first.must("POST", "/data/import", importBody(t, export))
	assert.JSONEq(t, export, start(t, onNATS(nats.URL)).must("GET", "/data/export", ""))

	got := first.send("POST", "/udf/javascript", toJSON(t, object{"id": "big", "script": "function big() {}" + strings.Repeat(" ", 1<<20)}))
	assert.Equal(t, http.StatusBadRequest, got.status)
	assert.Contains(t, got.body, "payload limit")
}

func TestANodeKeepsTheClusterIDAndItsSpoolsWhenNATSLosesItsData(t *testing.T) {
	nats := testnats.Start(t)
	first := start(t, onNATS(nats.URL))
	first.must("POST", "/streams", toJSON(t, object{"sql": `CREATE STREAM s () WITH (DATASOURCE="in")`}))
	first.must("POST", "/rules", `{"id":"r","sql":"SELECT v FROM s","actions":[{"nop":{}}]}`)
	first.stop()
	sameFolder := func(c *Config) { c.Data = first.config.Data }
	spools := func(pattern string) []string {
		found, err := filepath.Glob(filepath.Join(first.config.Data, "spool", pattern))
		require.NoError(t, err)
		return found
	}

	start(t, onNATS(testnats.Start(t).URL), sameFolder).stop()
	assert.Len(t, spools("*"), 1)
	assert.Len(t, spools("*/*-r"), 1)

	other := testnats.Start(t)
	start(t, onNATS(other.URL))
	assert.Contains(t, start(t, onNATS(other.URL), sameFolder).logged(), "another cluster id")
}

func TestANodeWaitsForNATSAndIsNotReadyUntilThen(t *testing.T) {
	nats := testnats.Start(t)
	nats.Stop()
	s := launch(t, onNATS(nats.URL))
	s.url = s.awaitLog(regexp.MustCompile(`(?s)url=(\S+).*waiting for NATS`))[1]
	s.must("GET", "/healthz", "")
	assert.Equal(t, http.StatusServiceUnavailable, s.send("GET", "/readyz", "").status)

	nats.Resume()
	s.awaitLog(readyLog)
	s.must("GET", "/readyz", "")
}

// A replicated bucket opens before it has a leader to answer reads. Here a permission keeps it silent.
func TestANodeWaitsForABucketThatDoesNotAnswerYet(t *testing.T) {
	user := &natsserver.User{Username: "node", Password: "s3cret", Permissions: &natsserver.Permissions{
		Publish: &natsserver.SubjectPermission{Deny: []string{"$JS.API.STREAM.MSG.GET.>"}},
	}}
	nats := testnats.Start(t, func(o *natsserver.Options) { o.Users = []*natsserver.User{user} })
	s := launch(t, onNATS(strings.Replace(nats.URL, "://", "://node:s3cret@", 1)))
	s.awaitLog(regexp.MustCompile(`waiting for NATS.*cannot read the bucket`))

	nats.Stop()
	user.Permissions = nil
	nats.Resume()
	s.awaitLog(readyLog)
}

func TestNATSCredentialsAreUsedAndNeverShown(t *testing.T) {
	guarded := testnats.Start(t, func(o *natsserver.Options) { o.Username, o.Password = "node", "s3cret" })
	withUser := func(user string) string { return strings.Replace(guarded.URL, "://", "://"+user+"@", 1) }
	assert.NotContains(t, start(t, onNATS(withUser("node:s3cret"))).logged(), "s3cret")

	for url, reason := range map[string]string{
		withUser("other:s3cret"):   "Authorization Violation",
		withUser("node:s3cret%zz"): "malformed",
		testnats.Start(t, func(o *natsserver.Options) { o.JetStream = false }).URL: "JetStream",
	} {
		err := Run(t.Context(), Config{
			Listen: "127.0.0.1:0", Data: t.TempDir(), NATS: cluster.Config{URL: url}, Pool: pool.Config{Logger: hclog.NewNullLogger()},
		})
		require.ErrorContains(t, err, reason)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestNATSOverTLSWithAnNKey(t *testing.T) {
	issuer := httptest.NewTLSServer(http.NotFoundHandler())
	defer issuer.Close()
	user, err := nkeys.CreateUser()
	require.NoError(t, err)
	public, _ := user.PublicKey()
	seed, _ := user.Seed()
	guarded := testnats.Start(t, func(o *natsserver.Options) {
		o.TLSConfig, o.TLSTimeout = &tls.Config{Certificates: issuer.TLS.Certificates}, patience.Seconds()
		o.Nkeys = []*natsserver.NkeyUser{{Nkey: public}}
	})
	config := cluster.Config{URL: guarded.URL, CA: filepath.Join(t.TempDir(), "ca.pem"), NKey: filepath.Join(t.TempDir(), "seed")}
	require.NoError(t, os.WriteFile(config.CA, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(config.NKey, seed, 0o600))

	start(t, func(c *Config) { c.NATS = config }).define("add", addScript)

	config.CA = ""
	_, err = config.Connect()
	require.ErrorContains(t, err, "certificate")
}
