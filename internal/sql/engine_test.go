package sql

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestScriptCallsCrossInBatchesAndKeepShortCircuits(t *testing.T) {
	r := start(t, `SELECT v, CASE WHEN v < 4 THEN tick() ELSE -tick() END AS n FROM demo WHERE v = 1 OR tick() != 2`, Options{})
	assert.Equal(t, []string{`[{"n":1,"v":1}]`, `[{"n":2,"v":2}]`, `[{"n":-1,"v":4}]`, `[{"n":-2,"v":5}]`}, r.push(values(1, 2, 3, 4, 5)...))
	assert.Equal(t, []int{4, 2, 2}, r.batches)
}

func TestFailedRowKeepsItsPlaceAndRunsNothingMore(t *testing.T) {
	r := start(t, `SELECT 6 / v AS q, tick() AS n FROM demo`, Options{})
	assert.Equal(t, []string{
		`[{"n":1,"q":6}]`, `error 2: operator / (SQL 1:10): division by zero`,
		`error 3: not valid JSON: it ends too soon`, `[{"n":2,"q":3}]`,
	}, r.push(`{"v":1}`, `{"v":0}`, `{`, `{"v":2}`))
}

func TestAggregateScriptsOfManyWindowsCrossTogether(t *testing.T) {
	r := start(t, `SELECT allTicks(v) AS n FROM demo GROUP BY COUNTWINDOW(2) HAVING sum(v) != 7`, Options{})
	assert.Equal(t, []string{`[{"n":1}]`, `[{"n":2}]`}, r.push(values(1, 2, 3, 4, 5, 6)...))
	assert.Equal(t, []int{2}, r.batches)
}

func TestAggregateInWhereIsCalledOnceAWindow(t *testing.T) {
	r := start(t, `SELECT sum(v) AS s FROM demo WHERE v > allTicks(v) GROUP BY v % 2, COUNTWINDOW(4)`, Options{})
	assert.Equal(t, []string{`[{"s":6},{"s":3}]`, `[{"s":3},{"s":4}]`}, r.push(values(1, 2, 3, 4, 1, 2, 3, 4)...))
}

func TestWindowClauses(t *testing.T) {
	for statement, want := range map[string]string{
		"SELECT v FROM demo GROUP BY COUNTWINDOW(4) HAVING count(v) = 3 LIMIT 2":          `[{"v":2},{}]`,
		"SELECT v FROM demo GROUP BY COUNTWINDOW(4) HAVING count(v) = 4":                  ``,
		"SELECT v FROM demo GROUP BY COUNTWINDOW(4) ORDER BY v DESC":                      `[{"v":3},{"v":2},{"v":1},{}]`,
		"SELECT v FROM demo GROUP BY COUNTWINDOW(4) ORDER BY abs(v - avg(v)) LIMIT 3":     `[{"v":2},{"v":3},{"v":1}]`,
		"SELECT count(*) AS n FROM demo GROUP BY k, COUNTWINDOW(4)":                       `[{"n":2},{"n":1},{"n":1}]`,
		"SELECT k FROM demo GROUP BY k, COUNTWINDOW(4) ORDER BY sum(v) LIMIT 1":           `[{"k":"1"}]`,
		"SELECT unnest(collect(v)) AS e FROM demo WHERE v > 1 GROUP BY COUNTWINDOW(4)":    `[{"e":2},{"e":3}]`,
		"SELECT all(*)[3] AS last FROM demo GROUP BY COUNTWINDOW(4)":                      `[{"last":{"k":"1","v":1}}]`,
		"SELECT collect(lag(v)) AS l FROM demo WHERE v < 3 GROUP BY COUNTWINDOW(4)":       `[{"l":[null,3]}]`,
		"SELECT sum(window_end() + v) AS s FROM demo GROUP BY COUNTWINDOW(4)":             `[{"s":6}]`,
		"SELECT count(*) AS n, v FROM demo WHERE v > 1":                                   `[{"n":1,"v":2}] [{"n":1,"v":3}]`,
		"SELECT sum(k) FROM demo GROUP BY COUNTWINDOW(4)":                                 `error 1: sum (SQL 1:8): expected a number but got the string "1"`,
		"SELECT v FROM demo GROUP BY COUNTWINDOW(2) ORDER BY k":                           `[{"v":2},{}] error 4: ORDER BY (SQL 1:53): cannot compare the string "1" with the number 1`,
		"SELECT count(1 / (v - 3)) AS n FROM demo GROUP BY COUNTWINDOW(1 , 1) LIMIT 0":    `error 3: operator / (SQL 1:16): division by zero`,
		"SELECT count(*) AS n FROM demo WHERE 1 / (v - 2) > 0 GROUP BY COUNTWINDOW(2, 1)": `error 1: operator / (SQL 1:40): division by zero [{"n":1}] [{"n":1}]`,
	} {
		r := start(t, statement, Options{})
		got := append(r.push(`{"k":1,"v":2}`, `{}`), r.push(`{"k":1.0,"v":3}`, `{"k":"1","v":1}`)...)
		assert.Equal(t, want, strings.Join(got, " "), statement)
	}
}

type brokenCaller struct{}

var errNoWorker = errors.New("no worker")

func (brokenCaller) Call(context.Context, int, [][]any) ([]CallResult, error) {
	return nil, errNoWorker
}

func TestEngineStopsWithoutOutputWhenNoCallCanBeMade(t *testing.T) {
	plan := start(t, "SELECT echo(v) FROM demo", Options{}).plan
	engine := plan.NewEngine(Checkpoint{}, brokenCaller{}, func(output Output) { assert.Fail(t, "emitted", "%v", output) })
	assert.ErrorIs(t, engine.Push(t.Context(), []Message{{Seq: 1, Payload: []byte(`{}`)}}), errNoWorker)
	assert.ErrorIs(t, engine.Flush(t.Context()), errNoWorker)
}

func TestFullWindowClosesEarlyAndLosesNoRow(t *testing.T) {
	r := start(t, "SELECT cardinality(collect(v)) AS n FROM demo GROUP BY TUMBLINGWINDOW(hh, 1)", Options{})
	r.engine.maxBytes = 1 << 20
	lines := append(r.push(values(make([]int, 10_000)...)...), r.flush()...)
	assert.Contains(t, lines[0], "closed early")
	total := 0
	for _, line := range lines {
		var n int
		if _, err := fmt.Sscanf(line, `[{"n":%d}]`, &n); err == nil {
			total += n
		}
	}
	assert.Equal(t, 10_000, total)
}

func TestBuiltInAggregatesNeedNoRoomForRows(t *testing.T) {
	r := start(t, "SELECT count(*) AS n, avg(v + 1) AS a FROM demo GROUP BY TUMBLINGWINDOW(hh, 1)", Options{})
	r.engine.maxBytes = 64 << 10
	assert.Empty(t, r.push(values(make([]int, 10_000)...)...))
	assert.Equal(t, []string{`[{"a":1,"n":10000}]`}, r.flush())
}

func TestRowsWaitingForTheWatermarkAreBounded(t *testing.T) {
	r := start(t, "SELECT v FROM demo", Options{EventTime: true, LateTolerance: DefaultLateTolerance})
	r.engine.maxBytes = 64 << 10
	lines := r.push(stamped(make([]int, 1000)...)...)
	assert.Len(t, lines, 1001)
	assert.Contains(t, strings.Join(lines, ""), "watermark was moved")
}

func TestPartitionsInUseOutliveIdleOnes(t *testing.T) {
	r := start(t, "SELECT k, isnull(lag(lpad('', 8000000)) OVER (PARTITION BY k)) AS first FROM demo", Options{})
	var lines []string
	for i := range 20 {
		lines = append(lines, r.push(fmt.Sprintf(`[{"k":%d},{"k":"busy"}]`, i))...)
	}
	all := strings.Join(lines, "\n")
	assert.Contains(t, all, "too many partitions")
	assert.Equal(t, 1, strings.Count(all, `{"first":true,"k":"busy"}`))
	require.Contains(t, r.push(`{"k":0}`), `[{"first":true,"k":0}]`)
}
