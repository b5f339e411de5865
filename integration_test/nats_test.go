package integration_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/store"
	"github.com/denopool/denopool/internal/testbroker"
	"github.com/denopool/denopool/internal/testnats"
)

func natsNodes(t testing.TB, server *testnats.Server, count int, flags ...string) []*served {
	nodes := make([]*served, count)
	for i := range nodes {
		nodes[i] = serve(t, append([]string{"--nats", server.URL}, flags...)...)
	}
	return nodes
}

func natsAwaitFunction(t testing.TB, id string, nodes ...*served) {
	for _, node := range nodes {
		require.Eventually(t, func() bool {
			status, _, _ := node.try(t.Context(), "POST", "/call/"+id, "[0]")
			return status == http.StatusOK
		}, patience, pollInterval)
	}
}

const natsCallers = 8

// natsLoad calls the function "next" without pause, each time with a new number.
type natsLoad struct {
	answered, failed atomic.Int64
	// pause holds the callers between calls.
	pause sync.RWMutex
}

func natsStartLoad(t *testing.T, conn *nats.Conn) *natsLoad {
	load := new(natsLoad)
	var number atomic.Int64
	var callers sync.WaitGroup
	for range natsCallers {
		callers.Go(func() {
			for t.Context().Err() == nil {
				load.pause.RLock()
				n := number.Add(1)
				reply, err := conn.Request("denopool.call.next", fmt.Appendf(nil, "[%d]", n), 5*time.Second)
				if err == nil {
					assert.JSONEq(t, fmt.Sprintf(`{"result":%d}`, n+1), string(reply.Data))
					load.answered.Add(1)
				} else {
					load.failed.Add(1)
				}
				load.pause.RUnlock()
				if err != nil && !errors.Is(err, nats.ErrTimeout) {
					time.Sleep(pollInterval)
				}
			}
		})
	}
	t.Cleanup(callers.Wait)
	return load
}

// failures lets more calls through, waits for all in flight, and returns how many failed since it was last asked.
func (l *natsLoad) failures(t *testing.T) int64 {
	target := l.answered.Load() + 200
	require.Eventually(t, func() bool { return l.answered.Load() > target }, patience, pollInterval)
	l.pause.Lock()
	defer l.pause.Unlock()
	return l.failed.Swap(0)
}

func TestNATSCallsOutliveStopsKillsAndAnOutage(t *testing.T) {
	t.Parallel()
	server := testnats.Start(t)
	nodes := natsNodes(t, server, 3, "--workers", "2")
	serveDefine(t, nodes[0], "next", "function next(n) { log('ran', n, 'once'); return new Promise((r) => setTimeout(r, 2, n + 1)) }")
	natsAwaitFunction(t, "next", nodes...)
	load := natsStartLoad(t, server.Connect())
	require.Zero(t, load.failures(t))

	workers := denopool(t, "workers", "--nats", server.URL)
	for _, node := range nodes {
		assert.Contains(t, workers.Stdout, node.URL[strings.LastIndex(node.URL, ":"):], workers.Stderr)
	}

	assert.Equal(t, 0, nodes[0].Stop(t))
	assert.Zero(t, load.failures(t), "a clean stop fails no call")

	nodes[1].Kill(t)
	assert.LessOrEqual(t, load.failures(t), int64(natsCallers), "a kill fails only calls in flight")

	server.Stop()
	assert.JSONEq(t, `{"result":1}`, serveMust(t, nodes[2], "POST", "/call/next", "[0]"))
	serveMust(t, nodes[2], "GET", "/readyz", "")
	status, reply := nodes[2].Request(t, "DELETE", "/udf/javascript/next", "")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Contains(t, reply, "NATS")
	server.Resume()
	load.failures(t)

	nodes = append(nodes, natsNodes(t, server, 1)...)
	assert.JSONEq(t, `["next"]`, serveMust(t, nodes[3], "GET", "/udf/javascript", ""), "a node is ready only once it has caught up")
	serveAwaitLog(t, nodes[3], "once")
	serveDefine(t, nodes[2], "later", "const later = () => 1")
	natsAwaitFunction(t, "later", nodes[3])
	assert.Zero(t, load.failures(t))

	runs := map[string]int{}
	for _, node := range nodes {
		for _, rest := range strings.Split(node.Log.String(), "ran ")[1:] {
			if number, _, _ := strings.Cut(rest, " once"); number != "0" {
				runs[number]++
				require.Equal(t, 1, runs[number], "call %s ran twice", number)
			}
		}
	}
	assert.NotEmpty(t, runs)
}

func natsCreateRule(t *testing.T, node *served, sql, options, actionBroker string) {
	serveMust(t, node, "POST", "/streams", `{"sql":"CREATE STREAM s () WITH (DATASOURCE=\"in\")"}`)
	serveMust(t, node, "POST", "/rules", fmt.Sprintf(
		`{"id":"r","sql":%q,"options":%s,"actions":[{"mqtt":{"server":%q,"topic":"out","qos":1,"sendSingle":true}}]}`, sql, options, actionBroker))
}

// natsRuleStatus returns the node that runs the rule "r", if any does, and the rows that it has read.
func natsRuleStatus(t *testing.T, node *served) (runner string, rows float64) {
	var status map[string]any
	_, reply, _ := node.try(t.Context(), "GET", "/rules/r/status", "")
	if json.Unmarshal([]byte(reply), &status) != nil || status["status"] != "running" {
		return "", 0
	}
	rows, _ = status["source_s_0_records_in_total"].(float64)
	return status["node"].(string), rows
}

func natsRows(from, to int) (rows []string) {
	for v := from; v < to; v++ {
		rows = append(rows, `{"v":`+strconv.Itoa(v)+`}`)
	}
	return rows
}

func TestNATSRuleMovesWhenItsNodeDiesAndSpooledRowsComeOutOnItsReturn(t *testing.T) {
	t.Parallel()
	broker, server := testbroker.Start(t), testnats.Start(t)
	results := broker.Subscribe(t, "out")
	first := natsNodes(t, server, 1, "--broker", broker.URL)[0]
	natsCreateRule(t, first, "SELECT sum(v) AS v FROM s GROUP BY COUNTWINDOW(3)", "{}", broker.URL)
	others := natsNodes(t, server, 2, "--broker", broker.URL)
	holder, _ := natsRuleStatus(t, first)
	seen, _ := natsRuleStatus(t, others[0])
	require.NotEmpty(t, holder)
	assert.Equal(t, holder, seen, "any node reports the holder's status")

	broker.Publish(t, "in", `{"v":1}`, `{"v":1}`, `{"v":1}`, `{"v":500}`)
	results.Wait(t, 1)
	require.Eventually(t, func() bool { _, rows := natsRuleStatus(t, first); return rows == 4 }, patience, pollInterval)
	first.Kill(t)
	broker.Publish(t, "in", `{"v":10}`, `{"v":10}`, `{"v":10}`)
	assert.Len(t, results.Wait(t, 2), 2, "the session held the rows for the next node")

	serveFrom(t, first.Data, "--nats", server.URL, "--broker", broker.URL)
	require.Eventually(t, func() bool { return strings.Contains(strings.Join(results.Payloads(), ""), `{"v":5`) }, patience, pollInterval)
	assert.Equal(t, 1, strings.Count(others[0].Log.String()+others[1].Log.String(), "holding the lease"))
}

func TestNATSRuleIsHandedOverOnAStopAndStopsWithoutItsLease(t *testing.T) {
	t.Parallel()
	broker, server := testbroker.Start(t), testnats.Start(t)
	results := broker.Subscribe(t, "out")
	first := natsNodes(t, server, 1, "--broker", broker.URL)[0]
	natsCreateRule(t, first, "SELECT v FROM s", "{}", broker.URL)
	second := natsNodes(t, server, 1, "--broker", broker.URL)[0]

	broker.Publish(t, "in", natsRows(0, 500)...)
	first.Stop(t)
	broker.Publish(t, "in", natsRows(500, 1000)...)
	assert.ElementsMatch(t, natsRows(0, 1000), results.Wait(t, 1000))

	server.Stop()
	require.Eventually(t, func() bool { runner, _ := natsRuleStatus(t, second); return runner == "" }, patience, pollInterval)
	broker.Publish(t, "in", `{"v":"during"}`)
	server.Resume()
	require.Eventually(t, func() bool { return strings.Contains(strings.Join(results.Payloads(), ""), "during") }, patience, pollInterval)
}

func TestNATSNodeThatLeavesDeliversItsOpenWindow(t *testing.T) {
	t.Parallel()
	broker, server := testbroker.Start(t), testnats.Start(t)
	results := broker.Subscribe(t, "out")
	first := natsNodes(t, server, 1, "--broker", broker.URL)[0]
	natsCreateRule(t, first, "SELECT sum(v) AS v FROM s GROUP BY COUNTWINDOW(3)", "{}", broker.URL)
	natsNodes(t, server, 1, "--broker", broker.URL)
	broker.Publish(t, "in", `{"v":1}`, `{"v":2}`)
	require.Eventually(t, func() bool { _, rows := natsRuleStatus(t, first); return rows == 2 }, patience, pollInterval)

	first.Stop(t)
	assert.Equal(t, []string{`{"v":3}`}, results.Wait(t, 1))
}

func TestNATSSharedRuleRunsOnEveryNode(t *testing.T) {
	t.Parallel()
	broker, server := testbroker.Start(t), testnats.Start(t)
	results := broker.Subscribe(t, "out")
	nodes := natsNodes(t, server, 1, "--broker", broker.URL)
	natsCreateRule(t, nodes[0], "SELECT v FROM s", `{"shared":true}`, broker.URL)
	nodes = append(nodes, natsNodes(t, server, 2, "--broker", broker.URL)...)

	status, _ := nodes[1].Request(t, "PUT", "/rules/r", `{"sql":"SELECT lag(v) FROM s","options":{"shared":true},"actions":[{"nop":{}}]}`)
	assert.Equal(t, http.StatusBadRequest, status, "a rule with state cannot be shared")

	broker.Publish(t, "in", natsRows(0, 300)...)
	assert.ElementsMatch(t, natsRows(0, 300), results.Wait(t, 300))
	for _, node := range nodes {
		_, rows := natsRuleStatus(t, node)
		assert.Positive(t, rows)
	}

	nodes[0].Stop(t)
	broker.Publish(t, "in", natsRows(300, 600)...)
	assert.ElementsMatch(t, natsRows(0, 600), results.Wait(t, 600), "a node that has left is dealt no more rows")
}

func TestNATSSharedRuleLosesNothingWhileNoNodeRunsIt(t *testing.T) {
	t.Parallel()
	broker, server := testbroker.Start(t), testnats.Start(t)
	results := broker.Subscribe(t, "out")
	node := natsNodes(t, server, 1, "--broker", broker.URL)[0]
	natsCreateRule(t, node, "SELECT v FROM s", `{"shared":true}`, broker.URL)

	serveMust(t, node, "POST", "/rules/r/stop", "")
	broker.Publish(t, "in", natsRows(0, 50)...)
	serveMust(t, node, "POST", "/rules/r/start", "")
	results.Wait(t, 50)

	node.Stop(t)
	broker.Publish(t, "in", natsRows(50, 100)...)
	serveFrom(t, node.Data, "--nats", server.URL, "--broker", broker.URL)
	assert.Equal(t, natsRows(0, 100), results.Wait(t, 100))
}

func TestNATSRuleThatCannotStartOnOneNodeMovesToAnother(t *testing.T) {
	t.Parallel()
	broker, server := testbroker.Start(t), testnats.Start(t)
	results := broker.Subscribe(t, "out")
	first := natsNodes(t, server, 1, "--broker", broker.URL)[0]
	natsCreateRule(t, first, "SELECT v FROM s", "{}", broker.URL)
	first.Stop(t)
	states, err := filepath.Glob(filepath.Join(first.Data, "spool", "*", "*-r", "state.json"))
	require.NoError(t, err)
	require.Len(t, states, 1)
	require.NoError(t, os.WriteFile(states[0], []byte("{"), 0o600))

	serveAwaitLog(t, serveFrom(t, first.Data, "--nats", server.URL, "--broker", broker.URL), "is damaged")
	natsNodes(t, server, 1, "--broker", broker.URL)
	broker.Publish(t, "in", natsRows(0, 1)...)
	assert.Equal(t, natsRows(0, 1), results.Wait(t, 1))
}

func TestNATSLeasedRuleFinishesASlowCallAsItStops(t *testing.T) {
	t.Parallel()
	broker, server := testbroker.Start(t), testnats.Start(t)
	results := broker.Subscribe(t, "out")
	node := natsNodes(t, server, 1, "--broker", broker.URL)[0]
	serveDefine(t, node, "slow", "function slow(v) { log('begun'); return new Promise((r) => setTimeout(r, 4000, v)) }")
	natsCreateRule(t, node, "SELECT slow(v) AS v FROM s", "{}", broker.URL)
	broker.Publish(t, "in", natsRows(0, 1)...)
	serveAwaitLog(t, node, "begun")

	node.Stop(t)
	node = serveFrom(t, node.Data, "--nats", server.URL, "--broker", broker.URL)
	assert.Equal(t, natsRows(0, 1), results.Wait(t, 1))
	assert.NotContains(t, node.Log.String(), "begun", "the call is not made again")
}

func TestNATSOldSessionIsEmptiedWhenAChangedRuleStartsOnAnotherNode(t *testing.T) {
	t.Parallel()
	broker, server := testbroker.Start(t), testnats.Start(t)
	results := broker.Subscribe(t, "out")
	first := natsNodes(t, server, 1, "--broker", broker.URL)[0]
	natsCreateRule(t, first, "SELECT v FROM s", "{}", broker.URL)
	serveMust(t, first, "POST", "/rules/r/stop", "")
	first.Stop(t)
	broker.Publish(t, "in", natsRows(0, 100)...)

	second := natsNodes(t, server, 1, "--broker", broker.URL)[0]
	serveMust(t, second, "PUT", "/streams/s", `{"sql":"CREATE STREAM s () WITH (DATASOURCE=\"other\")"}`)
	serveMust(t, second, "POST", "/rules/r/start", "")
	serveFrom(t, first.Data, "--nats", server.URL, "--broker", broker.URL)
	assert.Equal(t, natsRows(0, 100), results.Wait(t, 100))
}

func TestNATSRuleLosesNothingWhileItWaitsForALeaseAfterBeingShared(t *testing.T) {
	t.Parallel()
	broker, server := testbroker.Start(t), testnats.Start(t)
	results := broker.Subscribe(t, "out")
	node := natsNodes(t, server, 1, "--broker", broker.URL)[0]
	natsCreateRule(t, node, "SELECT v FROM s", `{"shared":true}`, broker.URL)
	bucket, err := store.OpenBucket(t.Context(), server.Connect(), 1)
	require.NoError(t, err)
	obstacle := bucket.Lease("r")
	require.True(t, obstacle.TryAcquire(t.Context()))

	serveMust(t, node, "PUT", "/rules/r", strings.Replace(serveMust(t, node, "GET", "/rules/r", ""), `"shared":true`, `"shared":false`, 1))
	runner, _ := natsRuleStatus(t, node)
	require.Empty(t, runner)
	broker.Publish(t, "in", natsRows(0, 50)...)
	obstacle.Release(t.Context())
	assert.Equal(t, natsRows(0, 50), results.Wait(t, 50))
}
