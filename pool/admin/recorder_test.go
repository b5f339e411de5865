package admin

import (
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

// clocked drives a recorder through seconds that take no time.
type clocked struct {
	*recorder
	now time.Time
}

func newClocked() *clocked {
	now := time.Now()
	return &clocked{newRecorder(now), now}
}

func (c *clocked) pass(seconds, queued int) {
	for range seconds {
		c.now = c.now.Add(time.Second)
		c.endSecond(c.now, pool.Stats{Queued: queued})
	}
}

func failed(module, function string, kind pool.Kind) pool.CallInfo {
	return pool.CallInfo{Module: module, Func: function, Err: &pool.RuntimeError{Kind: kind, Message: "no"}}
}

func TestSummaryCoversRecentCallsAndFunctionsCoverAll(t *testing.T) {
	c := newClocked()
	c.record(pool.CallInfo{Module: "m", Func: "f", Ran: time.Minute})
	c.pass(historySeconds, 0)
	for range rateSeconds {
		for range 10 {
			c.record(pool.CallInfo{Module: "m", Func: "f", Ran: time.Millisecond, Queued: time.Second})
		}
		c.pass(1, 0)
	}

	report := c.report(c.now, 0)
	assert.InDelta(t, 10, report.Summary.CallsPerSecond, 0.01)
	assert.InEpsilon(t, 0.001, report.Summary.P99Seconds, 0.125)
	assert.InEpsilon(t, 1, report.Summary.QueueP99Seconds, 0.125)
	assert.Len(t, report.History, historySeconds)
	assert.EqualValues(t, 51, report.Functions[0].Calls)
	assert.InEpsilon(t, 60, report.Functions[0].P99Seconds, 0.125)
	total, _ := c.totals()
	assert.EqualValues(t, 51, total.ran.Count)
}

func TestFailingFunctionsComeFirst(t *testing.T) {
	c := newClocked()
	for range 5 {
		c.record(pool.CallInfo{Module: "m", Func: "popular"})
	}
	c.record(failed("m", "broken", pool.KindThrown))

	assert.Equal(t, "broken", c.report(c.now, 0).Functions[0].Func)
	assert.Equal(t, "popular", c.report(c.now.Add(time.Hour), 0).Functions[0].Func, "the failure is long past")
}

func TestAFullQueueIsAProblemUntilItIsPast(t *testing.T) {
	c := newClocked()
	c.record(failed("m", "f", pool.KindOverloaded))
	assert.Len(t, c.report(c.now, 0).Problems, 1)
	c.pass(troubleSeconds+1, 0)
	assert.Empty(t, c.report(c.now, 0).Problems)
}

func TestAQueueIsAProblemOnlyWhenItStandsStill(t *testing.T) {
	c := newClocked()
	c.pass(troubleSeconds-1, 3)
	assert.Empty(t, c.report(c.now, 3).Problems)
	c.pass(1, 3)
	assert.Len(t, c.report(c.now, 3).Problems, 1)
	c.record(pool.CallInfo{Module: "m", Func: "f"})
	assert.Empty(t, c.report(c.now, 3).Problems)
}

func TestManyFunctionsStayBoundedAndEveryCallIsCounted(t *testing.T) {
	c := newClocked()
	const calls = 2 * maxFunctions
	for i := range calls {
		c.record(pool.CallInfo{Module: "m", Func: strconv.Itoa(i)})
	}
	assert.Len(t, c.functions, maxFunctions+1)
	assert.Len(t, c.report(c.now, 0).Functions, maxReportedFunctions)

	c.pass(historySeconds+1, 0)
	c.record(pool.CallInfo{Module: "m", Func: "late"})
	assert.Equal(t, "late", c.report(c.now, 0).Functions[0].Func, "quiet functions make room")

	_, all := c.totals()
	assert.Len(t, all, maxSeries+1)
	var counted uint64
	for _, s := range all {
		counted += s.succeeded
	}
	assert.EqualValues(t, calls+1, counted)
}

func TestKeptTextIsBoundedAndValid(t *testing.T) {
	c := newClocked()
	for _, suffix := range []string{"a", "b"} {
		call := failed("bad\xff", "x"+strings.Repeat("é", 1000)+suffix, pool.KindThrown)
		call.Err.Message = strings.Repeat("€", 1<<20)
		c.record(call)
	}
	functions := c.report(c.now, 0).Functions
	require.Len(t, functions, 1)
	for _, text := range []string{functions[0].Module, functions[0].Func, functions[0].LastError.Message} {
		assert.True(t, utf8.ValidString(text))
		assert.LessOrEqual(t, len(text), maxMessageBytes+len("…"))
	}
}

func BenchmarkRecord(b *testing.B) {
	for _, functions := range []int{1, 200} {
		b.Run(strconv.Itoa(functions)+" functions", func(b *testing.B) {
			r := newRecorder(time.Now())
			calls := make([]pool.CallInfo, functions)
			for i := range calls {
				calls[i] = pool.CallInfo{Module: "module" + strconv.Itoa(i), Func: "add", Queued: 40 * time.Microsecond, Ran: 2 * time.Microsecond}
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				r.record(calls[i%functions])
			}
		})
	}
}
