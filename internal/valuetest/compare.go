package valuetest

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// MatchesJSON holds a round trip of v against encoding/json's. cross must send v and store what comes back in what
// into points to, a new value of v's type or a json.RawMessage.
func MatchesJSON(t *testing.T, v any, cross func(into any) error) {
	t.Helper()
	text, err := json.Marshal(v)
	require.NoError(t, err)

	var raw json.RawMessage
	require.NoError(t, cross(&raw), "%s", text)
	require.Equal(t, parse(t, text), parse(t, raw), "%T", v)

	if v == nil {
		return
	}
	want, got := reflect.New(reflect.TypeOf(v)).Interface(), reflect.New(reflect.TypeOf(v)).Interface()
	if json.Unmarshal(text, want) != nil {
		require.Error(t, cross(got), "%T from %s", v, text)
		return
	}
	require.NoError(t, cross(got), "%T from %s", v, text)
	if !reflect.DeepEqual(want, got) { // raw JSON inside may differ in spacing and escapes
		wantText, err := json.Marshal(want)
		require.NoError(t, err)
		gotText, err := json.Marshal(got)
		require.NoError(t, err)
		require.Equal(t, parse(t, wantText), parse(t, gotText), "%T", v)
	}
}

// A Date always has three decimals, and Go drops those that are trailing zeros.
var trailingZeros = regexp.MustCompile(`(:\d\d)(?:\.0+|(\.\d*[1-9])0*)Z"`)

// parse keeps the digits of numbers, so that a rounded integer shows.
func parse(t *testing.T, text []byte) (v any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(trailingZeros.ReplaceAll(text, []byte(`$1${2}Z"`))))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&v))
	return v
}
