package main

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWrongResultsAreCaught(t *testing.T) {
	w := feature("echo", nil, map[string]any{"total": 3.0, "data": []any{1.0, 2.0}})
	require.NoError(t, w.check(asValues, map[string]any{"total": int64(3), "data": []byte{1, 2}}, nil))
	for _, wrong := range []any{
		nil,
		map[string]any{"total": 4.0, "data": []byte{1, 2}},
		map[string]any{"total": 3.0, "data": []byte{1}},
		map[string]any{"total": 3.0, "date": []byte{1, 2}},
		map[string]any{"total": 3.0, "data": []byte{1, 2}, "extra": nil},
	} {
		assert.Error(t, w.check(asValues, wrong, nil), wrong)
	}

	check := w.resultCheck()
	assert.Error(t, check(nil, nil))
	assert.NoError(t, check([]byte(`{"result":{"data":[1,2],"total":3}}`), nil))
	assert.Error(t, check([]byte(`{"result":{"data":[1,2],"total":4}}`), nil))
	assert.Error(t, check([]byte(`{"error":{"kind":"timeout"}}`), nil))

	w.throws = "too many"
	assert.NoError(t, w.check(asValues, nil, errors.New("RangeError: too many")))
	assert.Error(t, w.check(asValues, nil, errors.New("timed out")))
	assert.Error(t, w.check(asValues, w.want, nil))
}

func TestEmbeddedEnginesAgreeOnEveryWorkload(t *testing.T) {
	l := &lab{}
	defer l.cleanUp()
	for _, w := range append([]*workload{named("transform")}, matrixWorkloads()...) {
		for _, s := range []shape{asValues, asJSON, asStructs} {
			for _, call := range []step{must(gojaStep(w, s)), must(quickJSStep(l, w, s))} {
				_, err := call()
				assert.NoError(t, err, "%s as %s", w.name, s)
			}
		}
	}
}

func TestVerdicts(t *testing.T) {
	twice := row{target: timesAtLeast(2)}
	for _, c := range []struct {
		outcome outcome
		want    verdict
	}{
		{outcome{row: twice, value: 200, peer: "goja", peerValue: 100}, met},
		{outcome{row: twice, value: 199, peer: "goja", peerValue: 100}, missed},
		{outcome{row: twice, value: 90, peer: "goja", peerValue: 100, floorValue: 150}, atFloor},
		{outcome{row: twice, value: 70, peer: "goja", peerValue: 100, floorValue: 150}, missed},
		{outcome{row: twice, value: 190, peer: "goja", peerValue: 100, floorValue: 210}, missed},
		{outcome{row: twice, value: 200}, unjudged},
		{outcome{row: twice, err: errors.New("wrong result")}, failed},
		{outcome{row: row{target: atMost(1, seconds)}, value: 2}, missed},
	} {
		assert.Equal(t, c.want, c.outcome.verdict(), "%+v", c.outcome)
	}
}

func TestDocsHaveAPlaceForEveryTable(t *testing.T) {
	for _, s := range suites {
		doc, err := os.ReadFile("../../" + s.path())
		require.NoError(t, err)
		once, err := replaceSection(string(doc), s.name, "new table\n")
		require.NoError(t, err)
		assert.Contains(t, once, "<!-- bench:"+s.name+" -->\nnew table\n<!-- /bench -->")
		assert.Equal(t, once, must(replaceSection(once, s.name, "new table\n")))
	}
}
