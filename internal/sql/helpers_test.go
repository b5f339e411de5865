package sql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Scripts for tests of the engine alone. Those that start with "all" are aggregates.
var testScripts = map[string]func(calls int, args []any) (any, error){
	"echo":     func(_ int, args []any) (any, error) { return args[0], nil },
	"tick":     func(calls int, _ []any) (any, error) { return float64(calls), nil },
	"fail":     func(int, []any) (any, error) { return nil, errors.New("thrown") },
	"all":      func(_ int, args []any) (any, error) { return args[0], nil },
	"allTicks": func(calls int, _ []any) (any, error) { return float64(calls), nil },
}

// testRule runs a plan, and writes each output as a line of text.
type testRule struct {
	t      testing.TB
	plan   *Plan
	engine *Engine
	seq    uint64
	lines  []string
	// calls counts by site, and batches has the size of each trip to a worker.
	calls   map[int]int
	batches []int
}

const schemaless = `CREATE STREAM demo () WITH (TIMESTAMP="ts")`

var eventTime = Options{EventTime: true}

func planOn(t testing.TB, create, statement string, options Options) (*Plan, error) {
	stream, err := ParseStream(create)
	require.NoError(t, err)
	return NewPlan(statement, options, Catalog{
		Stream: func(name string) (*Stream, bool) { return stream, name == stream.Name },
		Script: func(name string) (aggregate, found bool) {
			return strings.HasPrefix(name, "all"), testScripts[name] != nil
		},
	})
}

func start(t testing.TB, statement string, options Options) *testRule {
	return startOn(t, schemaless, statement, options)
}

func startOn(t testing.TB, create, statement string, options Options) *testRule {
	plan, err := planOn(t, create, statement, options)
	require.NoError(t, err)
	r := &testRule{t: t, plan: plan, calls: map[int]int{}}
	r.resume(Checkpoint{})
	return r
}

func (r *testRule) resume(from Checkpoint) {
	r.engine = r.plan.NewEngine(from, r, func(output Output) {
		if output.Err != nil {
			r.lines = append(r.lines, fmt.Sprintf("error %d: %v", output.Seq, output.Err))
		} else {
			r.lines = append(r.lines, string(AppendJSON(nil, output.Rows)))
		}
	})
}

// Call passes the arguments through JSON, as a worker gets its own copy.
func (r *testRule) Call(_ context.Context, site int, lists [][]any) ([]CallResult, error) {
	r.batches = append(r.batches, len(lists))
	results := make([]CallResult, len(lists))
	for i, list := range lists {
		text, err := json.Marshal(list)
		require.NoError(r.t, err)
		var args []any
		require.NoError(r.t, json.Unmarshal(text, &args))
		r.calls[site]++
		results[i].Value, results[i].Err = testScripts[r.plan.sites[site]](r.calls[site], args)
	}
	return results, nil
}

// pushAt pushes one batch that arrived at a time in milliseconds, and gives its outputs.
func (r *testRule) pushAt(millis int64, payloads ...string) []string {
	var messages []Message
	for _, payload := range payloads {
		r.seq++
		messages = append(messages, Message{Seq: r.seq, Payload: []byte(payload), Topic: "in/7", QoS: 1, Arrived: time.UnixMilli(millis)})
	}
	require.NoError(r.t, r.engine.Push(r.t.Context(), messages))
	for _, m := range messages {
		clear(m.Payload)
	}
	return r.take()
}

func (r *testRule) push(payloads ...string) []string { return r.pushAt(0, payloads...) }

func (r *testRule) advance(millis int64) []string {
	require.NoError(r.t, r.engine.Advance(r.t.Context(), time.UnixMilli(millis)))
	return r.take()
}

func (r *testRule) flush() []string {
	require.NoError(r.t, r.engine.Flush(r.t.Context()))
	return r.take()
}

func (r *testRule) take() (lines []string) {
	lines, r.lines = r.lines, nil
	return lines
}

func (r *testRule) deadline() int64 {
	due, needed := r.engine.Deadline()
	require.True(r.t, needed)
	return due.UnixMilli()
}

// values makes a payload with the field v for each number.
func values(numbers ...int) []string {
	return mapped(numbers, func(n int) string { return fmt.Sprintf(`{"v":%d}`, n) })
}

// stamped makes a payload whose ts and v are each number.
func stamped(times ...int) []string {
	return mapped(times, func(n int) string { return fmt.Sprintf(`{"ts":%d,"v":%[1]d}`, n) })
}
