package integration_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/testbroker"
)

// Each result lists the rows that it stands for.
const (
	rulePerRow    = "SELECT list(v) AS vs FROM demo"
	rulePerWindow = "SELECT collect(same(v)) AS vs FROM demo GROUP BY COUNTWINDOW(100)"
)

// ruleRig is a server with the rule r from one broker to another, at QoS 1.
type ruleRig struct {
	*served
	t       *testing.T
	flags   []string
	in, out *testbroker.Broker
	results *testbroker.Inbox
	sent    int
}

func newRuleRig(t *testing.T, statement string, flags ...string) *ruleRig {
	r := &ruleRig{t: t, in: testbroker.Start(t), out: testbroker.Start(t)}
	r.flags = append(flags, "--broker", r.in.URL)
	r.served, r.results = serve(t, r.flags...), r.out.Subscribe(t, "out")
	ruleChange(t, r.served, http.MethodPost, "/udf/javascript", `{"id":"list","script":"const list = (v) => [v]"}`)
	ruleChange(t, r.served, http.MethodPost, "/udf/javascript", `{"id":"same","script":"const same = (v) => v"}`)
	ruleChange(t, r.served, http.MethodPost, "/streams", `{"sql":"CREATE STREAM demo () WITH (DATASOURCE='in')"}`)
	ruleChange(t, r.served, http.MethodPost, "/rules", fmt.Sprintf(
		`{"id":"r","sql":%q,"actions":[{"mqtt":{"server":%q,"topic":"out","qos":1,"sendSingle":true}}]}`, statement, r.out.URL))
	r.await("source_demo_0_connection_status", 1)
	return r
}

func (r *ruleRig) await(field string, want any) { ruleAwait(r.t, r.served, "r", field, want) }

func (r *ruleRig) boot() { r.served = serveFrom(r.t, r.Data, r.flags...) }

func (r *ruleRig) publish(count int) {
	payloads := make([]string, count)
	for i := range payloads {
		payloads[i] = fmt.Sprintf(`{"v":%d}`, r.sent+i)
	}
	r.in.Publish(r.t, "in", payloads...)
	r.sent += count
}

// during runs a fault while rows are arriving and results are leaving.
func (r *ruleRig) during(count int, fault func()) {
	before, published := len(r.results.Payloads()), make(chan struct{})
	go func() {
		defer close(published)
		r.publish(count)
	}()
	r.results.Wait(r.t, before+1)
	fault()
	<-published
}

// awaitAll waits until each of the first rows has been in a result, and returns how many came again.
func (r *ruleRig) awaitAll(rows int) (repeats int) {
	r.t.Helper()
	seen, read := make([]bool, rows), 0
	missing := rows
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		for _, payload := range r.results.Payloads()[read:] {
			read++
			var result struct{ Vs []int }
			assert.NoError(r.t, json.Unmarshal([]byte(payload), &result))
			for _, v := range result.Vs {
				if v < rows && seen[v] {
					repeats++
				} else if v < rows {
					seen[v] = true
					missing--
				}
			}
		}
		assert.Zero(c, missing, "rows with no result")
	}, patience, pollInterval)
	return repeats
}

func TestRuleLosesNothingInABurst(t *testing.T) {
	r := newRuleRig(t, rulePerRow)
	r.publish(100_000)
	assert.Zero(t, r.awaitAll(r.sent))
}

func TestRuleSurvivesStopsAndKills(t *testing.T) {
	t.Parallel()
	for name, statement := range map[string]string{"rows": rulePerRow, "windows": rulePerWindow} {
		t.Run(name+" lose nothing to kill -9", func(t *testing.T) {
			t.Parallel()
			r := newRuleRig(t, statement)
			for range 3 {
				r.during(2050, func() { r.Kill(t) })
				r.boot()
			}
			rows := r.sent
			r.publish(100) // repeats may have shifted the windows, so close the last
			r.awaitAll(rows)
		})
		t.Run(name+" repeat nothing after a clean stop", func(t *testing.T) {
			t.Parallel()
			r := newRuleRig(t, statement)
			for range 2 {
				r.during(2025, func() { require.Zero(t, r.Stop(t)) })
				r.boot()
				r.during(2025, func() { ruleChange(t, r.served, http.MethodPost, "/rules/r/restart", "") })
			}
			assert.Zero(t, r.awaitAll(r.sent))
		})
	}
}

func TestRuleKeepsAnAcknowledgedOpenWindowAcrossAKill(t *testing.T) {
	t.Parallel()
	r := newRuleRig(t, rulePerWindow)
	r.publish(60)
	r.await("op_3_project_0_records_in_total", 60)
	r.Kill(t)
	r.boot()
	r.publish(140)
	r.awaitAll(100)
}

func TestRuleLosesNothingWhenABrokerRestarts(t *testing.T) {
	t.Parallel()
	r := newRuleRig(t, rulePerRow)
	for range 2 {
		r.publish(3000)
		r.in.Restart()
		r.during(3000, r.out.Restart)
	}
	r.awaitAll(r.sent)
}

func TestRulePushesBackWhileItsActionIsDown(t *testing.T) {
	t.Parallel()
	r := newRuleRig(t, rulePerRow, "--spool-size", "1MiB")
	r.out.Stop()
	r.await("sink_mqtt_0_0_connection_status", -1)
	r.publish(40_000)
	r.await("source_demo_0_push_backs_total", 1)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, status := r.Request(t, http.MethodGet, "/rules/r/status", "")
		assert.Regexp(c, "action mqtt_0 is down.*the spool is full", status)
		_, metrics := r.Request(t, http.MethodGet, "/metrics", "")
		assert.Contains(c, metrics, `denopool_rule_spool_full{rule="r"} 1`)
		assert.Contains(c, r.Log.String(), "pushing back")
	}, patience, pollInterval)

	require.Zero(t, r.Stop(t))
	r.boot()
	r.out.Restart()
	assert.Zero(t, r.awaitAll(r.sent))
	r.await("message", "")
}

func TestRuleDeletedLeavesNoSpoolOrSession(t *testing.T) {
	t.Parallel()
	r := newRuleRig(t, rulePerWindow)
	r.publish(10)
	spools := filepath.Join(r.Data, "*", "*", "*-r")
	found, err := filepath.Glob(spools)
	require.NoError(t, err)
	require.Len(t, found, 1)
	session := regexp.MustCompile(`as (denopool\w+) \(p\d, c0`).FindStringSubmatch(r.in.Log())
	require.NotNil(t, session, r.in.Log())

	ruleChange(t, r.served, http.MethodDelete, "/rules/r", "")
	assert.NoDirExists(t, found[0])
	assert.False(t, r.in.HasSession(t, session[1]))
}
