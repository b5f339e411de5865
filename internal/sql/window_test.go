package sql

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const describeWindow = `SELECT concat(window_start(), "..", window_end(), collect(v)) AS w FROM demo GROUP BY `

// windows shortens the outputs of describeWindow.
func windows(lines []string) string {
	return strings.NewReplacer(`[{"w":"`, "", `"}]`, "").Replace(strings.Join(lines, " "))
}

func TestProcessingTimeTumbling(t *testing.T) {
	r := start(t, describeWindow+"TUMBLINGWINDOW(ms, 10)", Options{})
	assert.Empty(t, r.advance(103))
	assert.EqualValues(t, 110, r.deadline())
	assert.Empty(t, r.pushAt(109, values(1)...))
	assert.Equal(t, "100..110[1]", windows(r.pushAt(110, values(2)...)))
	assert.Equal(t, "110..120[2] 120..130[]", windows(r.advance(135)))
	assert.Empty(t, r.pushAt(101, values(3)...), "a clock that goes back reopens nothing")
	assert.Equal(t, "130..140[3]", windows(r.advance(r.deadline())))
}

func TestProcessingTimeWhereDropsOnlyItsRow(t *testing.T) {
	r := start(t, "SELECT count(*) AS n FROM demo WHERE 1 / v > 0 GROUP BY TUMBLINGWINDOW(ms, 10)", Options{})
	assert.Len(t, r.pushAt(1, values(0, 1, -1)...), 1)
	assert.Equal(t, []string{`[{"n":1}]`, `[{"n":0}]`}, r.advance(20))
}

func TestProcessingTimeSliding(t *testing.T) {
	r := start(t, describeWindow+"SLIDINGWINDOW(ms, 10)", Options{})
	assert.Equal(t, "90..100[1] 90..100[1,2]", windows(r.pushAt(100, values(1, 2)...)))
	assert.Equal(t, "100..110[1,2,3]", windows(r.pushAt(110, values(3)...)))
	assert.EqualValues(t, 1, r.engine.Checkpoint().From)
	assert.Empty(t, r.advance(r.deadline()))
	assert.EqualValues(t, 4, r.engine.Checkpoint().From, "an idle window lets go of its messages")
}

func TestProcessingTimeSession(t *testing.T) {
	r := start(t, describeWindow+"SESSIONWINDOW(ms, 100, 10)", Options{})
	assert.Empty(t, append(r.pushAt(5, values(1)...), r.pushAt(12, values(2)...)...))
	assert.Equal(t, "5..22[1,2]", windows(r.advance(r.deadline())))
	_, needed := r.engine.Deadline()
	assert.False(t, needed)
}

func TestEventTimeWindows(t *testing.T) {
	for _, c := range []struct {
		window        string
		times         []int
		fired, closed string
	}{
		{"TUMBLINGWINDOW(ms, 10)", []int{-5, 3}, "-10..0[-5]", "0..10[3]"},
		{"HOPPINGWINDOW(ms, 10, 5)", []int{1, 7}, "-5..5[1]", "0..10[1,7] 5..15[7]"},
		{"HOPPINGWINDOW(ms, 2, 10)", []int{1, 8, 11}, "8..10[8]", "18..20[]"},
		{"SLIDINGWINDOW(ms, 5, 3)", []int{10, 12, 13}, "5..13[10,12]", "7..15[10,12,13] 8..16[10,12,13]"},
		{"SESSIONWINDOW(ms, 100, 5)", []int{1, 6, 12}, "1..11[1,6]", "12..17[12]"},
		{"SESSIONWINDOW(ms, 10, 6)", []int{3, 8, 13, 18, 22, 40}, "3..20[3,8,13,18] 20..28[22]", "40..46[40]"},
		{"TUMBLINGWINDOW(ms, 1)", []int{0, 1e9}, "0..1[0] error 0: skipped 999999999 empty windows in a row: at most 10000 are sent", "1000000000..1000000001[1000000000]"},
		{"v, TUMBLINGWINDOW(ms, 1)", []int{0, 1e9}, "0..1[0]", "1000000000..1000000001[1000000000]"},
	} {
		r := start(t, describeWindow+c.window, eventTime)
		assert.Equal(t, c.fired, windows(r.push(stamped(c.times...)...)), c.window)
		assert.Equal(t, c.closed, windows(r.flush()), c.window)
		assert.EqualValues(t, len(c.times)+1, r.engine.Checkpoint().From, c.window)
	}
}

func TestEventTimeOrdersRowsWithoutAWindow(t *testing.T) {
	r := start(t, "SELECT v FROM demo", Options{EventTime: true, LateTolerance: 5 * time.Millisecond})
	assert.Equal(t, []string{`[{"v":7}]`, `[{"v":10}]`}, r.push(stamped(10, 7, 4, 15)...))
	assert.EqualValues(t, 1, r.engine.Late())
	assert.EqualValues(t, 4, r.engine.Checkpoint().From)
}

func TestFlushClosesCountWindows(t *testing.T) {
	for window, want := range map[string]string{"(3)": "0..0[4,5]", "(3, 2)": "0..0[4,5]", "(5)": "", "(2, 1)": ""} {
		r := start(t, describeWindow+"COUNTWINDOW"+window, Options{})
		r.push(values(1, 2, 3, 4, 5)...)
		assert.Equal(t, want, windows(r.flush()), window)
	}
}

func TestNoEmptyWindowsFireForTheTimeThatARuleWasStopped(t *testing.T) {
	r := start(t, describeWindow+"TUMBLINGWINDOW(ms, 10)", Options{})
	r.pushAt(5, values(1)...)
	r.resume(r.engine.Checkpoint())
	r.seq = 0
	assert.Empty(t, r.pushAt(5, values(1)...))
	assert.Equal(t, "0..10[1]", windows(r.advance(505)))
	assert.Equal(t, "500..510[]", windows(r.advance(510)))
}

// Summaries that roll or settle must agree with a pass over the collected rows.
func TestIncrementalAggregatesMatchTheRows(t *testing.T) {
	for _, window := range []string{"COUNTWINDOW(300, 1)", "COUNTWINDOW(300, 7)", "COUNTWINDOW(500)", "SLIDINGWINDOW(ms, 400)"} {
		random := rand.New(rand.NewPCG(1, 2))
		const tail = " FROM demo WHERE v > 5 GROUP BY k, "
		summed := start(t, "SELECT count(v) AS n, sum(v) AS s, min(v) AS lo, max(v) AS hi, var(v) AS spread"+tail+window, Options{})
		listed := start(t, "SELECT collect(v) AS l"+tail+window, Options{})
		for now := range int64(1200) {
			payload := fmt.Sprintf(`{"k":%d,"v":%g}`, random.IntN(2), random.Float64()*100)
			got, want := summed.pushAt(now, payload), listed.pushAt(now, payload)
			require.Len(t, got, len(want))
			for i := range want {
				var summaries []struct{ N, S, Lo, Hi, Spread float64 }
				var lists []struct{ L []float64 }
				require.NoError(t, json.Unmarshal([]byte(got[i]), &summaries))
				require.NoError(t, json.Unmarshal([]byte(want[i]), &lists))
				for j, list := range lists {
					var sum, squares float64
					for _, v := range list.L {
						sum, squares = sum+v, squares+v*v
					}
					n, s := float64(len(list.L)), summaries[j]
					require.InDeltaSlice(t, []float64{n, sum, slices.Min(list.L), slices.Max(list.L), squares/n - sum*sum/n/n},
						[]float64{s.N, s.S, s.Lo, s.Hi, s.Spread}, 1e-6, window)
				}
			}
		}
	}
}

func TestRestartsFromCheckpointsChangeNoOutput(t *testing.T) {
	statements := []string{"SELECT v FROM demo WHERE 1 / (v % 9) > 0"}
	for _, window := range []string{
		"COUNTWINDOW(4)", "COUNTWINDOW(5, 2)", "TUMBLINGWINDOW(ms, 20)", "HOPPINGWINDOW(ms, 30, 10)", "HOPPINGWINDOW(ms, 5, 20)",
		"SLIDINGWINDOW(ms, 15)", "SLIDINGWINDOW(ms, 15, 6)", "SESSIONWINDOW(ms, 25, 4)",
	} {
		statements = append(statements, describeWindow+"v % 2, "+window, describeWindow+"0, "+window+" FILTER(WHERE v % 3 > 0)")
	}
	for _, statement := range statements {
		for seed := range uint64(12) {
			options := Options{EventTime: seed%3 > 0 && !strings.Contains(statement, "COUNT"), LateTolerance: time.Duration(seed%4*4) * time.Millisecond}
			random := rand.New(rand.NewPCG(seed, 0))
			messages := randomMessages(random)
			steady, restarted := start(t, statement, options), start(t, statement, options)
			require.NoError(t, steady.engine.Push(t.Context(), messages))
			for i := range messages {
				require.NoError(t, restarted.engine.Push(t.Context(), messages[i:i+1]))
				if random.IntN(3) == 0 {
					restarted.restart(messages[:i+1], 1+random.IntN(5))
				}
			}
			require.Equal(t, steady.flush(), restarted.flush(), "%s, seed %d", statement, seed)
		}
	}
}

// randomMessages are a little out of order, and some hold two rows or none.
func randomMessages(random *rand.Rand) (messages []Message) {
	now := 0
	for i := range 120 {
		now += random.IntN(7)
		row := func(v int) string { return fmt.Sprintf(`{"ts":%d,"v":%d}`, now-random.IntN(12), v) }
		payload := [...]string{row(i), row(i), row(i), "[" + row(i) + "," + row(1000+i) + "]", "{"}[random.IntN(5)]
		messages = append(messages, Message{Seq: uint64(i + 1), Payload: []byte(payload), Arrived: time.UnixMilli(int64(now))})
	}
	return messages
}

// restart makes a new engine from a stored checkpoint and the messages that it asks for.
func (r *testRule) restart(spool []Message, batch int) {
	stored, err := json.Marshal(r.engine.Checkpoint())
	require.NoError(r.t, err)
	var from Checkpoint
	require.NoError(r.t, json.Unmarshal(stored, &from))
	r.resume(from)
	for messages := range slices.Chunk(spool[from.From-1:], batch) {
		require.Equal(r.t, from, r.engine.Checkpoint())
		require.NoError(r.t, r.engine.Push(r.t.Context(), messages))
	}
}
