package action

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/rule/meter"
)

// written returns each message as "route payload", and how many results failed.
func written(t *testing.T, kind, settings string, results ...string) (messages []string, failed int) {
	t.Helper()
	a, err := Parse(kind, json.RawMessage(settings))
	require.NoError(t, err)
	stage := meter.NewStage(hclog.NewNullLogger())
	w := a.NewWriter(Batch{}, stage)
	for _, result := range results {
		var rows []map[string]any
		if json.Unmarshal([]byte(result), &rows) == nil {
			w.Write(rows)
		} else {
			w.WriteError(errors.New(result))
		}
	}
	for _, record := range w.records {
		messages = append(messages, strings.TrimSpace(record.Topic+" "+string(record.Payload)))
	}
	return messages, int(stage.Errors.Load())
}

func TestShapes(t *testing.T) {
	results := []string{`[{"a":1,"o":{"x":2,"y":3}}]`, `[{}]`, `oops`, `[{"a":4},{"a":5}]`}
	for settings, want := range map[string][]string{
		`{}`:                                     {results[0], `[{}]`, `oops`, results[3]},
		`{"sendSingle":true,"omitIfEmpty":true}`: {`{"a":1,"o":{"x":2,"y":3}}`, `oops`, `{"a":4}`, `{"a":5}`},
		`{"omitIfEmpty":true,"excludeFields":["o"]}`:                     {`[{"a":1}]`, `oops`, results[3]},
		`{"sendSingle":true,"dataField":"o","fields":["x","z"]}`:         {`{"x":2,"z":null}`, `oops`},
		`{"sendSingle":true,"dataField":"a"}`:                            {`1`, `oops`, `4`, `5`},
		`{"batchSize":3,"fields":["a"]}`:                                 {`oops`, `[{"a":1},{"a":null},{"a":4},{"a":5}]`},
		`{"batchSize":2,"sendSingle":true,"dataTemplate":"{{json .a}}"}`: {`[1,null]`, `oops`},
		`{"dataTemplate":"{{len . | toString | base64}}"}`:               {`MQ==`, `MQ==`, `oops`, `Mg==`},
		`{"dataTemplate":"{\"n\":{{len .}},\"m\":0}","fields":["n"]}`:    {`{"n":1}`, `{"n":1}`, `oops`, `{"n":2}`},
	} {
		got, failed := written(t, "nop", settings, results...)
		assert.Equal(t, want, got, settings)
		assert.Zero(t, failed, settings)
	}
}

func TestRowsStayTextInATopic(t *testing.T) {
	got, failed := written(t, "mqtt", `{"server":"127.0.0.1","topic":"{{.to}}/x","sendSingle":true,"dataTemplate":"p"}`,
		`[{"to":"a/b"},{"to":"#"},{"to":"+"},{"to":"$SYS"},{"to":"a\u0000"},{"to":"a\n"},{"to":"c"}]`)
	assert.Equal(t, []string{"a/b/x p", "c/x p"}, got)
	assert.Equal(t, 5, failed)
}

func TestRowsStayTextInARequest(t *testing.T) {
	got, failed := written(t, "rest", `{"url":"http://127.0.0.1/d/{{.id}}?q={{if .q}}{{.q | urlquery}}{{end}}",
		"headers":{"X-Id":"{{.h}}"},"sendSingle":true,"dataTemplate":"p"}`,
		`[{"id":"a b/../c?x=1","q":"a b","h":"v"},{"id":"..","h":"v"},{"id":"a","h":"v\r\nHost: x"}]`)
	assert.Equal(t, []string{`{"path":"/d/a%20b%2F..%2Fc%3Fx%3D1?q=a+b","headers":{"X-Id":"v"}} p`}, got)
	assert.Equal(t, 2, failed)
}
