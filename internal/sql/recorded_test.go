package sql_test

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/sql"
	"github.com/denopool/denopool/internal/sql/poolcall"
	"github.com/denopool/denopool/pool"
)

// recording is what eKuiper did with one rule.
type recording struct {
	Name      string
	Functions []struct {
		ID, Script string
		IsAgg      bool
	}
	Stream string
	Rule   struct {
		SQL     string
		Options struct {
			IsEventTime, SendError, SendNilField bool
			LateTolerance                        *int64
		}
		Sink map[string]any
	}
	Inputs         []any
	Outputs, Right []any
	Error          any
	Quirk          string
	Unordered      string
}

// Options of the action, but for sendSingle, are tested where actions are.
func TestRecordedCases(t *testing.T) {
	text, err := os.ReadFile("testdata/sql-cases.json")
	require.NoError(t, err)
	var recordings []recording
	require.NoError(t, json.Unmarshal(text, &recordings))
	p, err := pool.New(t.Context(), pool.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { p.Close() })

	for _, c := range recordings {
		if slices.ContainsFunc(slices.Collect(maps.Keys(c.Rule.Sink)), func(key string) bool { return key != "sendSingle" }) {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			plan, err := c.plan(t)
			if c.Error != nil && c.Right == nil {
				assert.True(t, err != nil || c.Quirk != "", "the rule should be refused")
				return
			}
			require.NoError(t, err)
			got, want := c.run(t, p, plan), c.Outputs
			if c.Right != nil {
				want = c.Right
			} else if c.Quirk != "" {
				assert.Len(t, got, len(want))
				return
			}
			require.Len(t, got, len(want), "%v", got)
			for i := range want {
				if payload, _ := want[i].(map[string]any); payload["$error"] != nil {
					assert.Implements(t, (*error)(nil), got[i])
				} else if c.Unordered == "rows" {
					assert.ElementsMatch(t, want[i], got[i])
				} else {
					assert.Equal(t, want[i], got[i])
				}
			}
		})
	}
}

func (c recording) plan(t *testing.T) (*sql.Plan, error) {
	stream, err := sql.ParseStream(c.Stream)
	require.NoError(t, err)
	given := c.Rule.Options
	options := sql.Options{EventTime: given.IsEventTime, SendNilField: given.SendNilField, LateTolerance: sql.DefaultLateTolerance}
	if given.LateTolerance != nil {
		options.LateTolerance = time.Duration(*given.LateTolerance) * time.Millisecond
	}
	return sql.NewPlan(c.Rule.SQL, options, sql.Catalog{
		Stream: func(name string) (*sql.Stream, bool) { return stream, name == stream.Name },
		Script: func(name string) (aggregate, found bool) {
			for _, function := range c.Functions {
				if function.ID == name {
					return function.IsAgg, true
				}
			}
			return false, false
		},
	})
}

// run gives each payload that the rule would publish, decoded, or its error.
func (c recording) run(t *testing.T, p *pool.Pool, plan *sql.Plan) (published []any) {
	var scripts []poolcall.Script
	for _, name := range plan.CallSites() {
		for _, function := range c.Functions {
			if function.ID == name {
				scripts = append(scripts, poolcall.Script{Module: pool.Module{Name: name, Source: function.Script}, Func: name})
			}
		}
	}
	caller, err := poolcall.Open(t.Context(), p, scripts)
	require.NoError(t, err)
	defer caller.Close()

	publish := func(value any) {
		var decoded any
		require.NoError(t, json.Unmarshal(sql.AppendJSON(nil, value), &decoded))
		published = append(published, decoded)
	}
	engine := plan.NewEngine(sql.Checkpoint{}, caller, func(output sql.Output) {
		switch {
		case output.Err != nil && c.Rule.Options.SendError:
			published = append(published, output.Err)
		case output.Err != nil:
		case c.Rule.Sink["sendSingle"] == true:
			for _, row := range output.Rows {
				publish(row)
			}
		default:
			publish(output.Rows)
		}
	})
	var messages []sql.Message
	for i, input := range c.Inputs {
		payload, _ := input.(string)
		if encoded, isBinary := input.(map[string]any); isBinary {
			raw, err := base64.StdEncoding.DecodeString(encoded["$base64"].(string))
			require.NoError(t, err)
			payload = string(raw)
		}
		messages = append(messages, sql.Message{Seq: uint64(i + 1), Payload: []byte(payload), Topic: "$IN", Arrived: time.Now()})
	}
	require.NoError(t, engine.Push(t.Context(), messages))
	return published
}
