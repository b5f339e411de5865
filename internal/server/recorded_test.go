package server

import (
	"encoding/json"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/testbroker"
)

// recordedStep is a request to eKuiper and its reply. Where that was a quirk, Right is the reply to give.
type recordedStep struct {
	Method, Path string
	Body         any
	recordedReply
	Right     *recordedReply
	Volatile  []string
	Unordered bool
}

type recordedReply struct {
	Status   int
	Response any
}

func TestRecordedRESTCases(t *testing.T) {
	broker := testbroker.Start(t)
	file, err := os.ReadFile("testdata/rest-cases.json")
	require.NoError(t, err)
	scenarios := fromJSON[[]struct {
		Name  string
		Steps []recordedStep
	}](t, strings.ReplaceAll(string(file), "$BROKER", broker.URL))
	require.NotEmpty(t, scenarios)

	for _, scenario := range scenarios {
		t.Run(scenario.Name, func(t *testing.T) {
			t.Parallel()
			s := start(t, func(c *Config) { c.Broker = broker.URL })
			for _, step := range scenario.Steps {
				step.replay(t, s)
			}
		})
	}
}

func (step recordedStep) replay(t *testing.T, s *testServer) {
	body, isText := step.Body.(string)
	if !isText && step.Body != nil {
		body = toJSON(t, step.Body)
	}
	want := step.recordedReply
	if step.Right != nil {
		want = *step.Right
	}
	got := s.send(step.Method, step.Path, body)
	where := step.Method + " " + step.Path + ": " + got.body
	require.Equal(t, want.Status, got.status, where)

	switch response := want.Response.(type) {
	case []any:
		if step.Unordered {
			assert.ElementsMatch(t, response, fromJSON[[]any](t, got.body), where)
		} else {
			assert.Equal(t, response, fromJSON[[]any](t, got.body), where)
		}
	case object:
		ignored := step.Volatile
		if want.Status >= 400 {
			ignored = []string{"message"}
			assert.NotEmpty(t, fromJSON[object](t, got.body)["message"], where)
		}
		assert.Equal(t, normalize(response, ignored), normalize(fromJSON[object](t, got.body), ignored), where)
	}
}

// normalize drops the ignored fields, and reads the JSON inside an export's strings.
func normalize(response object, ignored []string) object {
	maps.DeleteFunc(response, func(name string, _ any) bool {
		return slices.ContainsFunc(ignored, func(pattern string) bool {
			matched, _ := path.Match(pattern, name)
			return matched
		})
	})
	for _, section := range []string{"rules", "scripts"} {
		items, _ := response[section].(object)
		for name, text := range items {
			var item any
			if json.Unmarshal([]byte(text.(string)), &item) == nil {
				items[name] = item
			}
		}
	}
	return response
}
