package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
	"github.com/denopool/denopool/pool/admin"
)

var reportTime = time.Unix(1_800_000_000, 0)

func sampleReport() admin.Report {
	return admin.Report{
		Healthy: true,
		Summary: admin.Summary{
			DenoVersion: "2.9.6", Busy: 1, Idle: 1, MaxWorkers: 10, Queued: 3, Calls: 1_204_000, Errors: 12, CallsPerSecond: 1500.4,
			P50Seconds: 0.0000123, P99Seconds: 0.004567, QueueP99Seconds: 0.25, Restarts: map[string]uint64{"timeout": 2, "memory": 1},
		},
		Workers: []admin.Worker{
			{ID: 1, PID: 4001, State: "idle", Executions: 1_200_000, MemoryBytes: 12 << 20, CPUSeconds: 3.25, AgeSeconds: 7300},
			{ID: 7, PID: 4020, State: "busy", Tenant: "工場", Module: "meter", Func: "decode", RunningSeconds: 12.2, Executions: 4000, MemoryBytes: 30 << 20, CPUSeconds: 12, AgeSeconds: 61},
		},
		Functions: []admin.Function{
			{Module: "meter", Func: "decode", Calls: 4000, Errors: 12, P50Seconds: 0.001, P99Seconds: 2, LastError: &admin.Failure{
				Kind: pool.KindThrown, Message: "Error: bad\n\x1b[2Jframe", File: "meter.js", Line: 4, Time: reportTime.Add(-3 * time.Second),
			}},
			{Module: "add", Func: "add", Calls: 1_200_000, P50Seconds: 0.000012, P99Seconds: 0.00004},
		},
		History: []admin.Sample{{Calls: 0}, {Calls: 1, Errors: 1}, {Calls: 800}},
	}
}

func TestReportInFull(t *testing.T) {
	v := view{width: unlimited, height: unlimited, now: reportTime}
	assert.Equal(t, `healthy   node-a, Deno 2.9.6
workers   1 busy, 1 idle, limit 10
queue     3 waiting, p99 wait 250ms
calls     1,500/s, 1,204,000 in all, 12 failed
latency   p50 12.3µs, p99 4.57ms in the last minute
restarts  memory 1, timeout 2

ID   PID  STATE  TENANT  RUNNING       FOR  EXECUTIONS  MEMORY    CPU   AGE
 1  4001  idle   -       -               -   1,200,000  12 MiB  3.25s  2h2m
 7  4020  busy   工場    meter/decode  12s       4,000  30 MiB    12s  1m1s

FUNCTION          CALLS  ERRORS   P50   P99  LAST ERROR
meter/decode      4,000      12   1ms    2s  3s ago, thrown: Error: bad\n\u001b[2Jframe (meter.js:4)
add           1,200,000       0  12µs  40µs`, strings.Join(v.report("node-a", sampleReport()), "\n"))
}

func TestReportFitsAnyTerminal(t *testing.T) {
	report := sampleReport()
	report.Healthy, report.Problems = false, []string{strings.Repeat("a long reason ", 10)}
	report.Workers[1].Func = strings.Repeat("long", 30)
	for width := 1; width <= 200; width++ {
		v := view{width: width, height: 50, terminal: true, trends: true, now: reportTime}
		lines := v.report("node-a", report)
		for _, line := range lines {
			require.LessOrEqual(t, runewidth.StringWidth(line), max(width, labelWidth+1), line)
		}
		if width >= 40 {
			for _, essential := range []string{"UNHEALTHY", "busy", "12s", "meter/", "thrown: Error: bad", "·▁█"} {
				require.Contains(t, strings.Join(lines, "\n"), essential, "width %d", width)
			}
		}
	}
}

func TestAShortTerminalShowsTheStuckWorkerAndTheFailingFunction(t *testing.T) {
	report := sampleReport()
	for range 50 {
		report.Workers = append([]admin.Worker{{State: "idle"}}, report.Workers...)
		report.Functions = append(report.Functions, admin.Function{Func: "quiet"})
	}
	lines := view{width: 80, height: 24, terminal: true, trends: true, now: reportTime}.report("node-a", report)
	assert.Len(t, lines, 24)
	text := strings.Join(lines, "\n")
	assert.Contains(t, text, "4020")
	assert.Contains(t, text, "thrown")
	assert.Equal(t, 2, strings.Count(text, "more (see --json)"))
}

func TestPrintable(t *testing.T) {
	const hostile = "a\x1b]0;title\a\r\u009b\u202e\x7fé👩‍🔧\tb\nc"
	assert.Equal(t, `a\u001b]0;title\u0007\u000d\u009b\u202e\u007fé👩‍🔧\u0009b\nc`, printable(hostile))
	assert.Equal(t, "a\tb\nc\uFFFD", printableLines("a\tb\r\nc\x9b"))

	encoded, err := json.Marshal(hostile)
	require.NoError(t, err)
	assert.JSONEq(t, string(encoded), printable(string(encoded)))
}

func TestAClusterShowsItsUnhealthyNodeFirst(t *testing.T) {
	found := reports{"a": sampleReport(), "b": sampleReport(), "c": {Problems: []string{"the pool is closed"}}}
	lines := view{width: 80, height: 24, terminal: true, now: reportTime}.reports(found)
	assert.Equal(t, `NODE  HEALTH     BUSY  IDLE  WAITING  CALLS/S  FAILED     P99
c     UNHEALTHY     0     0        0        0       0      0s
a     healthy       1     1        3    1,500      12  4.57ms
b     healthy       1     1        3    1,500      12  4.57ms`, strings.Join(lines[:4], "\n"))
	assert.Equal(t, "problem   the pool is closed", lines[6])
}
