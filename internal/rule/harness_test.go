package rule

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/testbroker"
	"github.com/denopool/denopool/pool"
)

// catalog has the stream demo on the topic in, and whatever else a test puts into it:
// "stream NAME", "script NAME" or "SECTION KIND KEY".
type catalog map[string]string

func (c catalog) Stream(name string) (string, bool) {
	if statement, ok := c["stream "+name]; ok {
		return statement, true
	}
	return `CREATE STREAM demo () WITH (DATASOURCE="in", TIMESTAMP="ts")`, name == "demo"
}

func (c catalog) Script(id string) (Script, bool) {
	source, ok := c["script "+id]
	return Script{Module: pool.Module{Name: id, Source: source}, Func: id, Timeout: 2 * time.Second}, ok
}

func (c catalog) Settings(section, kind, key string) (json.RawMessage, bool) {
	data, ok := c[section+" "+kind+" "+key]
	return json.RawMessage(data), ok
}

// node is a runner with its own folder.
type node struct {
	*Runner
	t       *testing.T
	broker  *testbroker.Broker
	catalog catalog
}

func newNode(t *testing.T, broker *testbroker.Broker) *node {
	t.Helper()
	p, err := pool.New(t.Context(), pool.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { p.Close() })
	n := &node{t: t, broker: broker, catalog: catalog{}}
	n.boot(Config{Pool: p, Dir: t.TempDir(), Broker: broker.URL, Installation: "test"})
	return n
}

// boot replaces the runner, as a restart of the server does.
func (n *node) boot(config Config) {
	n.t.Helper()
	if n.Runner != nil {
		n.Shutdown(n.t.Context())
	}
	runner, err := NewRunner(config)
	require.NoError(n.t, err)
	n.t.Cleanup(func() { runner.Shutdown(context.Background()) })
	n.Runner = runner
}

// toTopic is an mqtt action at QoS 1 with sendSingle, and any further settings.
func toTopic(broker *testbroker.Broker, topic, more string) string {
	return fmt.Sprintf(`{"mqtt":{"server":%q,"topic":%q,"qos":1,"sendSingle":true%s}}`, broker.URL, topic, more)
}

// plan plans the rule r. With no action it publishes to the topic out.
func (n *node) plan(statement, options string, actions ...string) *Plan {
	n.t.Helper()
	if len(actions) == 0 {
		actions = []string{toTopic(n.broker, "out", "")}
	}
	definition, err := Parse(fmt.Appendf(nil, `{"sql":%q,"options":{%s},"actions":[%s]}`, statement, options, strings.Join(actions, ",")), "r")
	require.NoError(n.t, err)
	plan, err := n.Plan(definition, n.catalog)
	require.NoError(n.t, err)
	return plan
}

// start starts the rule r and waits until it has subscribed.
func (n *node) start(statement, options string, actions ...string) {
	n.t.Helper()
	plan := n.plan(statement, options, actions...)
	require.NoError(n.t, n.Start(plan))
	n.await("source_"+plan.Stream+"_0_connection_status", 1)
}

func (n *node) eventually(check func(*assert.CollectT)) {
	n.t.Helper()
	require.EventuallyWithT(n.t, check, time.Minute, 5*time.Millisecond)
}

// await waits for a field of the rule's status to have a value.
func (n *node) await(field string, want any) {
	n.t.Helper()
	n.eventually(func(c *assert.CollectT) { assert.EqualValues(c, want, n.Status("r").fields[field], n.Status("r")) })
}

func (n *node) awaitMessage(part string) {
	n.t.Helper()
	n.eventually(func(c *assert.CollectT) { assert.Contains(c, n.Status("r").Message, part) })
}

// numbered returns {"v":from} to {"v":to}.
func numbered(from, to int) (payloads []string) {
	for v := from; v <= to; v++ {
		payloads = append(payloads, fmt.Sprintf(`{"v":%d}`, v))
	}
	return payloads
}
