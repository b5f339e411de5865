package rule

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/testbroker"
)

const statementIn = "op_3_project_0_records_in_total"

func TestOpenWindowsAndBatchesSurviveARestart(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		statement, options, action string
		inputs, want               []string
	}{
		"count": {"SELECT sum(v) AS s FROM demo GROUP BY COUNTWINDOW(3, 2)", "", "", numbered(1, 6), []string{`{"s":9}`, `{"s":15}`}},
		"array": {"SELECT sum(v) AS s FROM demo GROUP BY COUNTWINDOW(2)", "", "", []string{`[{"v":1},{"v":2},{"v":3}]`, `{"v":4}`}, []string{`{"s":3}`, `{"s":7}`}},
		"batch": {"SELECT v FROM demo", "", `,"batchSize":2`, numbered(1, 4), []string{`[{"v":1},{"v":2}]`, `[{"v":3},{"v":4}]`}},
		"event time": {
			"SELECT count(*) AS n FROM demo GROUP BY TUMBLINGWINDOW(ss, 1)", `"isEventTime":true,"lateTolerance":500`, "",
			[]string{`{"ts":1200}`, `{"ts":1100}`, `{"ts":2100}`, `{"ts":1900}`, `{"ts":2600}`, `{"ts":3500}`}, []string{`{"n":3}`, `{"n":2}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := testbroker.Start(t)
			out, n := broker.Subscribe(t, "out"), newNode(t, broker)
			for _, input := range test.inputs {
				n.start(test.statement, test.options, toTopic(broker, "out", test.action))
				broker.Publish(t, "in", input)
				n.await("source_demo_0_records_out_total", 1)
				n.boot(n.config)
			}
			n.start(test.statement, test.options, toTopic(broker, "out", test.action))
			assert.Equal(t, test.want, out.Wait(t, len(test.want)))
		})
	}
}

func TestRetainedMessageComesOnce(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	out, n := broker.Subscribe(t, "out"), newNode(t, broker)
	testbroker.Await(t, broker.Connect(t).Publish("in", 1, true, `{"v":1}`))
	n.start("SELECT v FROM demo", "")
	out.Wait(t, 1)
	n.start("SELECT v FROM demo", "")
	broker.Publish(t, "in", `{"v":2}`)
	assert.Equal(t, numbered(1, 2), out.Wait(t, 2))
}

func TestRetainedMessagesStillQueuedAtAStopComeAfterIt(t *testing.T) {
	t.Parallel()
	const count = 200
	broker := testbroker.Start(t)
	out, n, publisher := broker.Subscribe(t, "out"), newNode(t, broker), broker.Connect(t)
	for i, payload := range numbered(1, count) {
		testbroker.Await(t, publisher.Publish(fmt.Sprint("in/", i), 1, true, payload))
	}
	n.catalog["stream demo"] = `CREATE STREAM demo () WITH (DATASOURCE="in/+")`
	// This stands for a run that subscribed and was stopped before it had acknowledged anything.
	session := n.plan("SELECT v FROM demo", "").broker
	earlier := broker.Connect(t, func(o *paho.ClientOptions) { o.SetClientID(session.ClientID).SetAutoAckDisabled(true) })
	testbroker.Await(t, earlier.Subscribe("in/+", 1, func(paho.Client, paho.Message) {}))
	earlier.Disconnect(1000)
	recorded, err := json.Marshal(state{Format: formatVersion, Sessions: []sessionState{{Broker: session, Subscribed: true}}})
	require.NoError(t, err)
	require.NoError(t, writeFile(filepath.Join(n.folder("r"), stateFile), recorded))

	n.start("SELECT v FROM demo", "")
	assert.ElementsMatch(t, numbered(1, count), out.Wait(t, count))
}

func TestASessionLostWhileTheRuleIsStoppedIsCounted(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t, "persistence false")
	n := newNode(t, broker)
	n.start("SELECT v FROM demo", "")
	n.boot(n.config)
	broker.Restart()
	out := broker.Subscribe(t, "out")
	n.start("SELECT v FROM demo", "")
	assert.EqualValues(t, 1, n.Status("r").fields["source_demo_0_sessions_lost_total"])
	broker.Publish(t, "in", `{"v":1}`)
	assert.Equal(t, numbered(1, 1), out.Wait(t, 1))
}

func TestChangedStatementGetsTheRowsOfTheOpenWindow(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	out, n := broker.Subscribe(t, "out"), newNode(t, broker)
	n.start("SELECT max(v) AS v FROM demo GROUP BY COUNTWINDOW(3)", "")
	broker.Publish(t, "in", numbered(1, 5)...)
	n.await(statementIn, 5)
	n.start("SELECT v FROM demo", "")
	assert.Equal(t, numbered(3, 5), out.Wait(t, 3))
}

func TestChangedStreamLeavesTheOldOneBehind(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	out, n := broker.Subscribe(t, "out"), newNode(t, broker)
	n.catalog["stream other"] = `CREATE STREAM other () WITH (DATASOURCE="other/+")`
	n.start("SELECT v FROM demo GROUP BY COUNTWINDOW(3)", "")
	old := n.plan("SELECT v FROM demo", "").broker.ClientID
	broker.Publish(t, "in", `{"v":1}`)
	n.await(statementIn, 1)
	n.start("SELECT v FROM other", "")
	broker.Publish(t, "in", `{"v":2}`)
	broker.Publish(t, "other/a", `{"v":3}`)
	assert.Equal(t, numbered(3, 3), out.Wait(t, 1))
	assert.Contains(t, n.Status("r").fields["source_other_0_last_exception"], "dropped 1 messages")
	assert.EqualValues(t, 1, n.Status("r").fields["source_other_0_sessions_lost_total"])
	n.awaitSessionsEnded()
	assert.False(t, broker.HasSession(t, old))
}

func TestMendingOneActionLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	broker, dead := testbroker.Start(t), testbroker.Start(t)
	dead.Stop()
	a, b, n := broker.Subscribe(t, "a"), broker.Subscribe(t, "b"), newNode(t, broker)
	n.start("SELECT v FROM demo", "", toTopic(dead, "a", ""), toTopic(broker, "b", ""))
	broker.Publish(t, "in", numbered(1, 50)...)
	b.Wait(t, 50)
	n.awaitMessage("action mqtt_0 is down")
	n.start("SELECT v FROM demo", "", toTopic(broker, "b", ""), toTopic(broker, "a", ""))
	broker.Publish(t, "in", numbered(51, 51)...)
	assert.Equal(t, numbered(1, 51), a.Wait(t, 51))
	assert.Equal(t, numbered(1, 51), b.Wait(t, 51))
}

func (n *node) awaitSessionsEnded() {
	n.t.Helper()
	n.eventually(func(c *assert.CollectT) {
		files, err := os.ReadDir(n.sessions.dir)
		assert.NoError(c, err)
		assert.Empty(c, files)
	})
}

func TestDeleteLeavesNothingEvenWithTheBrokerDown(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	n := newNode(t, broker)
	n.start("SELECT v FROM demo", "")
	session := n.plan("SELECT v FROM demo", "").broker.ClientID
	n.boot(n.config)
	require.True(t, broker.HasSession(t, session))
	broker.Stop()
	require.NoError(t, n.Prune(func(string) bool { return false }))
	assert.NoDirExists(t, n.folder("r"))
	n.boot(n.config)
	broker.Restart()
	n.awaitSessionsEnded()
	assert.False(t, broker.HasSession(t, session))
}

func TestDeleteLeavesNothingEvenIfNoFileCanBeWritten(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	n := newNode(t, broker)
	n.start("SELECT v FROM demo", "")
	require.NoError(t, writeFile(n.sessions.dir, nil))
	require.NoError(t, n.Delete("r"))
	assert.NoDirExists(t, n.folder("r"))
	assert.False(t, broker.HasSession(t, n.plan("SELECT v FROM demo", "").broker.ClientID))
}

func TestNewerOrDamagedFolderIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	n := newNode(t, testbroker.Start(t))
	path := filepath.Join(n.folder("r"), stateFile)
	for content, want := range map[string]string{`{"format":2,"next":"x"}`: "format 2", `{"form`: "damaged"} {
		require.NoError(t, writeFile(path, []byte(content)))
		require.ErrorContains(t, n.Start(n.plan("SELECT v FROM demo", "")), want)
		assert.Equal(t, "stopped by error", n.Status("r").State)
		kept, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, content, string(kept))
	}
}

func TestADiskErrorAtTheStartIsRetried(t *testing.T) {
	t.Parallel()
	n := newNode(t, testbroker.Start(t))
	obstacle := filepath.Join(n.folder("r"), inputFolder)
	require.NoError(t, writeFile(obstacle, nil))
	require.NoError(t, n.Start(n.plan("SELECT v FROM demo", "")))
	n.awaitMessage("the spool is down")
	require.NoError(t, os.Remove(obstacle))
	n.await("source_demo_0_connection_status", 1)
}

func TestAnotherNodeTakesOverAndTheFirstDrains(t *testing.T) {
	t.Parallel()
	const statement = "SELECT sum(v) AS v FROM demo GROUP BY COUNTWINDOW(2)"
	broker := testbroker.Start(t)
	out, first, second := broker.Subscribe(t, "out"), newNode(t, broker), newNode(t, broker)
	first.start(statement, "")
	broker.Publish(t, "in", `{"v":1}`)
	first.await(statementIn, 1)
	leaseLost, cancel := context.WithCancel(t.Context())
	cancel()
	first.Stop(leaseLost, "r")

	broker.Publish(t, "in", numbered(2, 3)...)
	second.start(statement, "")
	out.Wait(t, 1)
	for range 2 {
		require.NoError(t, first.Drain(first.plan(statement, ""), second.Session("r")))
		<-first.Drained("r")
	}
	broker.Publish(t, "in", numbered(4, 5)...)
	assert.Equal(t, []string{`{"v":5}`, `{"v":1}`, `{"v":9}`}, out.Wait(t, 3))
}

func TestSharedRuleSplitsRowsAndALeavingNodeHoldsNone(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	out, first, second := broker.Subscribe(t, "out"), newNode(t, broker), newNode(t, broker)
	first.start("SELECT v FROM demo", `"shared":true`)
	second.start("SELECT v FROM demo", `"shared":true`)
	broker.Publish(t, "in", numbered(1, 100)...)
	first.await(statementIn, 50)
	first.Leave(t.Context(), "r")
	broker.Publish(t, "in", numbered(101, 200)...)
	assert.ElementsMatch(t, numbered(1, 200), out.Wait(t, 200))
}

func TestANodeEmptiesAndEndsItsSessionOfARuleThatIsNoLongerShared(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	out, n, holder := broker.Subscribe(t, "out"), newNode(t, broker), newNode(t, broker)
	n.start("SELECT v FROM demo", `"shared":true`)
	n.Stop(t.Context(), "r")
	broker.Publish(t, "in", numbered(1, 100)...)
	holder.start("SELECT v FROM demo", "")
	require.NoError(t, n.Drain(n.plan("SELECT v FROM demo", ""), holder.Session("r")))
	assert.Equal(t, numbered(1, 100), out.Wait(t, 100))
	<-n.Drained("r")
	n.awaitSessionsEnded()
	assert.False(t, broker.HasSession(t, n.plan("SELECT v FROM demo", `"shared":true`).broker.ClientID))
}
