package rule

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/testbroker"
)

// awaitSum waits for the v of the results to add up.
func (n *node) awaitSum(out *testbroker.Inbox, want int) {
	n.t.Helper()
	n.eventually(func(c *assert.CollectT) {
		sum := 0
		for _, payload := range out.Payloads() {
			var row struct{ V int }
			assert.NoError(c, json.Unmarshal([]byte(payload), &row))
			sum += row.V
		}
		assert.Equal(c, want, sum)
	})
}

func TestAFailingScriptCostsOneRow(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	out, n := broker.Subscribe(t, "out"), newNode(t, broker)
	n.catalog["script f"] = `function f(v) {
		if (v == 2) throw new Error("two");
		while (v == 4);
		for (const all = []; v == 6;) all.push(new Array(1e6).fill(v));
		return v;
	}`
	n.start("SELECT f(v) AS v FROM demo", `"sendError":true`)
	broker.Publish(t, "in", numbered(1, 7)...)
	got := out.Wait(t, 7)
	assert.Equal(t, []string{`{"v":1}`, `{"v":3}`, `{"v":5}`, `{"v":7}`}, []string{got[0], got[2], got[4], got[6]})
	assert.Contains(t, got[1], "two")
	n.await("op_3_project_0_exceptions_total", 3)
	n.await("op_3_project_0_worker_restarts_total", 2)
}

func TestTimersFireWithoutInput(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	windows, batches, n := broker.Subscribe(t, "out"), broker.Subscribe(t, "batch"), newNode(t, broker)
	n.start("SELECT count(*) AS v FROM demo GROUP BY TUMBLINGWINDOW(ms, 50)", "")
	assert.JSONEq(t, `{"v":0}`, windows.Wait(t, 1)[0])
	broker.Publish(t, "in", numbered(1, 500)...)
	n.awaitSum(windows, 500)

	n.start("SELECT v FROM demo", "", toTopic(broker, "batch", `,"batchSize":100,"lingerInterval":"20ms"`))
	broker.Publish(t, "in", `{"v":1}`)
	assert.Equal(t, []string{`[{"v":1}]`}, batches.Wait(t, 1))
}

func TestLateRowsAreCounted(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	n := newNode(t, broker)
	n.start("SELECT count(*) FROM demo GROUP BY TUMBLINGWINDOW(ss, 1)", `"isEventTime":true`)
	broker.Publish(t, "in", `{"ts":5000}`, `{"ts":4500}`, `{"ts":1000}`)
	n.await("op_3_project_0_late_rows_total", 1)
}

func TestAWindowThatFillsTheSpoolClosesEarly(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	out, n := broker.Subscribe(t, "out"), newNode(t, broker)
	config := n.config
	config.SpoolBytes = minSpoolBytes
	n.boot(config)
	n.start("SELECT count(*) AS v FROM demo GROUP BY COUNTWINDOW(100000)", "")
	broker.Publish(t, "in", numbered(1, 2500)...)
	n.await(statementIn, 2500)
	assert.Contains(t, n.Status("r").fields["op_3_project_0_last_exception"], "--spool-size")
	require.NoError(t, n.Drain(n.plan("SELECT count(*) AS v FROM demo GROUP BY COUNTWINDOW(100000)", ""), ""))
	n.awaitSum(out, 2500)
}

func TestSpoolEmptiesBehindConfirmedResults(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	n := newNode(t, broker)
	n.start("SELECT v FROM demo", "", toTopic(broker, "out", ""), `{"nop":{}}`)
	broker.Publish(t, "in", numbered(1, 100)...)
	n.await("sink_mqtt_0_0_records_out_total", 100)
	n.await("sink_nop_1_0_records_out_total", 100)
	n.await("source_demo_0_spool_bytes", 0)
}

func TestRuleRecoversFromAFailingDisk(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	out, n := broker.Subscribe(t, "out"), newNode(t, broker)
	n.start("SELECT v FROM demo", "")
	blocker := filepath.Join(n.folder("r"), stateFile)
	require.NoError(t, os.Rename(blocker, blocker+".kept"))
	require.NoError(t, os.Mkdir(blocker, 0o700))
	broker.Publish(t, "in", numbered(1, 10)...)
	n.awaitMessage("the spool is down")
	broker.Publish(t, "in", numbered(11, 20)...)
	require.NoError(t, os.Remove(blocker))
	n.eventually(func(c *assert.CollectT) {
		assert.Subset(c, out.Payloads(), numbered(1, 20))
		assert.Empty(c, n.Status("r").Message)
	})
}

func TestABacklogOfLargeRowsKeepsItsOrderAcrossARestart(t *testing.T) {
	t.Parallel()
	const count, statement = 600, "SELECT pick(v, filler) AS v FROM demo"
	broker := testbroker.Start(t)
	out, n := broker.Subscribe(t, "out"), newNode(t, broker)
	n.catalog["script pick"] = "function pick(v) { for (const end = performance.now() + 1; performance.now() < end;); return v }"
	n.start(statement, "")
	rows := make([]string, count)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"v":%d,"filler":%q}`, i+1, strings.Repeat("x", minOverlapBytes/4))
	}
	broker.Publish(t, "in", rows...)
	n.boot(n.config)
	n.start(statement, "")
	broker.Publish(t, "in", fmt.Sprintf(`{"v":%d}`, count+1))
	assert.Equal(t, numbered(1, count+1), out.Wait(t, count+1))
}
