package sql

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// benchmarkRows times a statement per row, from payload to JSON output. Rows
// are a millisecond apart, and the first warmUp of them are not timed.
func benchmarkRows(b *testing.B, statement string, warmUp int) {
	plan, err := planOn(b, schemaless, statement, Options{})
	require.NoError(b, err)
	var text []byte
	engine := plan.NewEngine(Checkpoint{}, nil, func(output Output) {
		if text = AppendJSON(text[:0], output.Rows); output.Err != nil {
			b.Fatal(output.Err)
		}
	})
	messages := make([]Message, 500)
	for i := range messages {
		messages[i].Payload = fmt.Appendf(nil, `{"device":"pump-%d","v":%d.5,"unit":"bar"}`, i%10, i)
	}
	seq := 0
	push := func(rows int) {
		for ; rows > 0; rows -= len(messages) {
			for i := range messages {
				seq++
				messages[i].Seq, messages[i].Arrived = uint64(seq), time.UnixMilli(int64(seq))
			}
			require.NoError(b, engine.Push(b.Context(), messages))
		}
	}
	push(warmUp)
	b.ReportAllocs()
	b.ResetTimer()
	push(b.N)
}

func BenchmarkRow(b *testing.B) {
	benchmarkRows(b, "SELECT device, v * 2 + 1 AS scaled FROM demo WHERE v > 0 AND unit = 'bar'", 0)
}

// The cost of a row should not depend on the size of the window.
func BenchmarkWindow(b *testing.B) {
	for _, c := range []struct{ name, columns, window string }{
		{"count", "count(*), avg(v), max(v)", "COUNTWINDOW(%d)"},
		{"tumbling", "device, count(*), avg(v), max(v)", "device, TUMBLINGWINDOW(ms, %d)"},
		{"collecting", "cardinality(collect(v))", "TUMBLINGWINDOW(ms, %d)"},
		{"hopping", "count(*), avg(v), max(v)", "HOPPINGWINDOW(ms, %d, 250)"},
		{"sliding", "count(*), avg(v), max(v)", "SLIDINGWINDOW(ms, %d)"},
	} {
		for _, rows := range []int{1000, 100_000} {
			b.Run(fmt.Sprint(c.name, "/", rows), func(b *testing.B) {
				benchmarkRows(b, fmt.Sprintf("SELECT "+c.columns+" FROM demo GROUP BY "+c.window, rows), rows)
			})
		}
	}
}
