package integration_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/testbroker"
)

// ruleCase is a recording of eKuiper running one rule over MQTT.
type ruleCase struct {
	Name      string
	Functions []map[string]any
	Stream    string
	Rule      struct {
		SQL           string
		Options, Sink map[string]any
	}
	Inputs         []json.RawMessage
	Outputs, Right []json.RawMessage
	Quirk          string
	Unordered      string
	Error          *struct {
		At     string
		Status int
	}
}

func TestRuleRecordedCasesOverMQTT(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("../internal/sql/testdata/sql-cases.json")
	require.NoError(t, err)
	var cases []ruleCase
	require.NoError(t, json.Unmarshal(data, &cases))
	const servers = 3
	for shard := range servers {
		t.Run(fmt.Sprint("server", shard), func(t *testing.T) {
			t.Parallel()
			broker := testbroker.Start(t)
			s := serve(t, "--broker", broker.URL)
			for i := shard; i < len(cases); i += servers {
				t.Run(cases[i].Name, func(t *testing.T) { cases[i].run(t, s, broker) })
			}
		})
	}
}

func (c ruleCase) run(t *testing.T, s *served, broker *testbroker.Broker) {
	in, out := "in/"+c.Name, "out/"+c.Name
	sink := map[string]any{"server": broker.URL, "topic": out}
	maps.Copy(sink, c.Rule.Sink)
	type creation struct {
		at, path, name string
		body           any
	}
	var creations []creation
	for _, function := range c.Functions {
		creations = append(creations, creation{"function", "/udf/javascript", fmt.Sprint(function["id"]), function})
	}
	creations = append(creations,
		creation{"stream", "/streams", "demo", map[string]any{"sql": strings.ReplaceAll(c.Stream, "$IN", in)}},
		creation{"rule", "/rules", "r", map[string]any{"id": "r", "sql": c.Rule.SQL, "options": c.Rule.Options, "actions": []any{map[string]any{"mqtt": sink}}}})
	refused := c.Error != nil && c.Right == nil
	for _, create := range creations {
		status, reply := s.Request(t, http.MethodPost, create.path, ruleText(t, create.body))
		if refused && status != http.StatusCreated {
			assert.Equal(t, []any{c.Error.At, c.Error.Status}, []any{create.at, status}, reply)
			return
		}
		require.Equal(t, http.StatusCreated, status, reply)
		t.Cleanup(func() { ruleCleanUp(t, s.URL+create.path+"/"+create.name) })
	}
	require.False(t, refused && c.Quirk == "", "the rule should have been refused")

	inbox := broker.Subscribe(t, out)
	ruleAwait(t, s, "r", "source_demo_0_connection_status", 1)
	var payloads []string
	for _, input := range c.Inputs {
		var text string
		if json.Unmarshal(input, &text) != nil {
			var binary struct {
				Bytes []byte `json:"$base64"`
			}
			require.NoError(t, json.Unmarshal(input, &binary))
			text = string(binary.Bytes)
		}
		payloads = append(payloads, text)
	}
	broker.Publish(t, in, payloads...)
	// A stopped rule has delivered all it made, so the marker proves that there is nothing more.
	ruleAwait(t, s, "r", "op_3_project_0_records_in_total", len(payloads))
	ruleChange(t, s, http.MethodPost, "/rules/r/stop", "")
	const marker = "end of case"
	broker.Publish(t, out, marker)
	require.Eventually(t, func() bool { return slices.Contains(inbox.Payloads(), marker) }, patience, pollInterval)
	got := inbox.Payloads()
	c.compare(t, got[:len(got)-1], in)
}

// ruleCleanUp deletes a definition after the test's context has ended.
func ruleCleanUp(t *testing.T, url string) {
	request, err := http.NewRequest(http.MethodDelete, url, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
}

func (c ruleCase) compare(t *testing.T, got []string, in string) {
	want := c.Outputs
	if c.Right != nil {
		want = c.Right
	} else if c.Quirk != "" {
		return // either behaviour is acceptable
	}
	require.Len(t, got, len(want))
	for i, payload := range got {
		var special struct {
			Text  *string `json:"$text"`
			Error *string `json:"$error"`
		}
		_ = json.Unmarshal(want[i], &special) // most outputs are plain JSON
		expected := strings.ReplaceAll(string(want[i]), "$IN", in)
		switch {
		case special.Text != nil:
			assert.Equal(t, *special.Text, payload)
		case special.Error != nil:
			assert.False(t, payload == "" || json.Valid([]byte(payload)), "expected an error's text, got %s", payload)
		case c.Unordered == "rows":
			var expectedRows, rows []any
			require.NoError(t, json.Unmarshal([]byte(expected), &expectedRows))
			require.NoError(t, json.Unmarshal([]byte(payload), &rows))
			assert.ElementsMatch(t, expectedRows, rows)
		default:
			assert.JSONEq(t, expected, payload)
		}
	}
}
