package rule

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/testbroker"
)

const selectAll = "SELECT v FROM demo"

// sessionChanges are the updates that give a rule another session. Each returns the rule's new options.
var sessionChanges = map[string]func(catalog) string{
	"DATASOURCE": func(c catalog) string {
		c["stream demo"] = `CREATE STREAM demo () WITH (DATASOURCE="in/#")`
		return ""
	},
	"clientid": func(c catalog) string {
		c[SourceSettings+" mqtt default"] = `{"clientid":"renamed"}`
		return ""
	},
	"shared": func(catalog) string { return `"shared":true` },
}

func TestANewSessionFirstTakesWhatTheOldOneHolds(t *testing.T) {
	t.Parallel()
	for name, change := range sessionChanges {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := testbroker.Start(t)
			out, n := broker.Subscribe(t, "out"), newNode(t, broker)
			n.start(selectAll, "")
			old := n.plan(selectAll, "").broker.ClientID
			n.Stop(t.Context(), "r")
			broker.Publish(t, "in", numbered(1, 300)...)

			n.start(selectAll, change(n.catalog))
			broker.Publish(t, "in", numbered(301, 310)...)
			assert.Equal(t, numbered(1, 310), out.Wait(t, 310))
			assert.EqualValues(t, 0, n.Status("r").fields["source_demo_0_sessions_lost_total"])
			n.awaitSessionsEnded()
			assert.False(t, broker.HasSession(t, old))
		})
	}
}

func TestAnOldSessionIsEmptiedAtABrokerThatDiscardsOnUnsubscribe(t *testing.T) {
	t.Parallel()
	const held = 2500 // more than it sends unacknowledged
	broker := testbroker.StartNATS(t)
	n, count := newNode(t, broker), `{"nop":{}}`
	n.start(selectAll, "", count)
	n.Stop(t.Context(), "r")
	broker.Publish(t, "in", numbered(1, held)...)

	n.start(selectAll, sessionChanges["clientid"](n.catalog), count)
	n.await(statementIn, held)
}

func TestNothingFallsBetweenTwoSessions(t *testing.T) {
	t.Parallel()
	for name, change := range sessionChanges {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := testbroker.Start(t)
			out, n, publisher := broker.Subscribe(t, "out"), newNode(t, broker), broker.Connect(t)
			n.start(selectAll, "")
			changed := make(chan struct{})
			go func() {
				defer close(changed)
				n.start(selectAll, change(n.catalog))
			}()
			published := 0
			for more := true; more; {
				select {
				case <-changed:
					more = false
				default:
				}
				published++
				testbroker.Await(t, publisher.Publish("in", 1, false, fmt.Sprintf(`{"v":%d}`, published)))
			}
			want := slices.Sorted(slices.Values(numbered(1, published)))
			n.eventually(func(c *assert.CollectT) {
				assert.Equal(c, want, slices.Compact(slices.Sorted(slices.Values(out.Payloads()))))
			})
		})
	}
}

func TestAnUpdateThatIsUndoneWhileTheBrokerIsDownLosesNothing(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	n := newNode(t, broker)
	count := `{"nop":{}}`
	n.start(selectAll, "", count)
	n.Stop(t.Context(), "r")
	broker.Publish(t, "in", numbered(1, 30)...)
	broker.Stop()
	assert.NoError(t, n.Start(n.plan(selectAll, `"shared":true`, count)))
	n.Stop(t.Context(), "r")
	broker.Restart()

	n.start(selectAll, "", count)
	n.await(statementIn, 30)
}

func TestAnOldSessionThatIsRefusedIsCountedAndHoldsNothingUp(t *testing.T) {
	t.Parallel()
	passwords := filepath.Join(t.TempDir(), "passwords")
	setPassword := func(password string) {
		require.NoError(t, exec.Command("mosquitto_passwd", "-c", "-b", passwords, "plant", password).Run())
	}
	setPassword("first")
	broker := testbroker.Start(t, "password_file "+passwords)
	n := newNode(t, broker)
	n.catalog[SourceSettings+" mqtt default"] = `{"username":"plant","password":"first"}`
	n.start(selectAll, "", `{"nop":{}}`)
	n.Stop(t.Context(), "r")
	setPassword("second")
	broker.Restart()

	n.catalog[SourceSettings+" mqtt default"] = `{"username":"plant","password":"second","clientid":"renamed"}`
	n.start(selectAll, "", `{"nop":{}}`)
	broker.Publish(t, "in", numbered(1, 3)...)
	n.await(statementIn, 3)
	assert.EqualValues(t, 1, n.Status("r").fields["source_demo_0_sessions_lost_total"])
}

func TestANodeLeavesAloneTheSessionThatTheHolderMayBeUsing(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	out, former, holder := broker.Subscribe(t, "out"), newNode(t, broker), newNode(t, broker)
	former.start(selectAll, "")
	former.Stop(t.Context(), "r")
	holder.start(selectAll, "")
	sessionChanges["DATASOURCE"](former.catalog) // which the holder has not been restarted for
	for _, successor := range []string{"", holder.Session("r")} {
		require.NoError(t, former.Drain(former.plan(selectAll, ""), successor))
		<-former.Drained("r")
	}
	assert.NoDirExists(t, former.sessions.dir, "no session is noted for ending")
	broker.Publish(t, "in", numbered(1, 3)...)
	assert.Equal(t, numbered(1, 3), out.Wait(t, 3))
	assert.EqualValues(t, 0, holder.Status("r").fields["source_demo_0_connection_last_disconnected_time"])
}
