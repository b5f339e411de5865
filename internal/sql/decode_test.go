package sql

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPayloadsGiveTheSameRowsHoweverTheyAreRead(t *testing.T) {
	payloads := map[string]string{
		` {"v" : {"k":[1, "\u00e9"]}, "w":2} `: `[{"x":{"k":[1,"é"]}}]`,
		`{"v":1,"v":[2]}`:                      `[{"x":[2]}]`,
		`{"\u0076":"\ud83d\ude00"}`:            `[{"x":"😀"}]`,
		"{\"v\":\"\xff\"}":                     "[{\"x\":\"\ufffd\"}]",
		`[{"v":1}, {"v":{}}]`:                  `[{"x":1}] [{"x":{}}]`,
		`[]`:                                   ``,
		``:                                     `error 1: not valid JSON: it ends too soon`,
		`{"v":1}{"v":2}`:                       `error 1: not valid JSON: there is more after the first value`,
		`{"v":1} x`:                            `error 1: not valid JSON: there is more after the first value`,
		`{"v":1,"w":[1,}`:                      `error 1: not valid JSON: unexpected byte 125 '}' at 14`,
		`[{"v":1}, 2]`:                         `error 1: the payload must be an object or an array of objects, not the number 2`,
		`{"v":` + strings.Repeat("[", 20_000):  `error 1: not valid JSON: it is nested too deeply`,
	}
	for _, columns := range []string{"v", "echo(v)", "echo(*)->v", "coalesce(echo(*)->none, echo(v))", "coalesce(*)->v"} {
		for payload, want := range payloads {
			got := start(t, "SELECT "+columns+" AS x FROM demo", Options{}).push(payload)
			assert.Equal(t, want, strings.Join(got, " "), "%s on %.40s", columns, payload)
		}
	}
}

func TestTypedStreams(t *testing.T) {
	const fields = `(i BIGINT, b BOOLEAN, at DATETIME, raw BYTEA, l ARRAY(STRUCT(f FLOAT)))`
	loose := startOn(t, "CREATE STREAM demo "+fields+" WITH ()", "SELECT * FROM demo", Options{})
	for payload, want := range map[string]string{
		`{"i":9007199254740993,"b":"true","at":5,"raw":"AP8=","l":[{"f":1,"g":2},null]}`: `[{"at":5,"b":true,"i":9007199254740993,"l":[{"f":1},null],"raw":"AP8="}]`,
		`{"i":null,"b":0}`:           `[{"b":false,"i":null}]`,
		`{"i":99999999999999999999}`: `field "i" must be of type bigint`,
		`{"b":"yes"}`:                `field "b": cannot convert`,
		`{"l":[{"f":"1"}]}`:          `field "f" must be of type float, not the string "1"`,
		`{"l":{}}`:                   `field "l" must be of type array, not an object`,
	} {
		got := loose.push(payload)
		require.Len(t, got, 1)
		assert.Contains(t, got[0], want)
	}

	const create = `CREATE STREAM demo (at DATETIME, i BIGINT)
		WITH (STRICT_VALIDATION="true", TIMESTAMP="at", TIMESTAMP_FORMAT="dd.MM.yyyy HH:mm")`
	strict := startOn(t, create, "SELECT at, event_time() AS t FROM demo", eventTime)
	assert.Equal(t, []string{`[{"at":"1970-01-02T00:01:00Z","t":86460000}]`, `error 2: field "i" is missing`},
		strict.push(`{"at":"02.01.1970 00:01","i":1}`, `{"at":86460000}`))
}

func TestBinaryStreamWithDeclaredField(t *testing.T) {
	r := startOn(t, `CREATE STREAM demo (frame BYTEA) WITH (FORMAT="binary")`,
		"SELECT frame, length(frame) AS n FROM demo GROUP BY COUNTWINDOW(2)", Options{})
	assert.Empty(t, r.push("hi"))
	assert.Equal(t, []string{`[{"frame":"aGk=","n":2},{"frame":"","n":0}]`}, r.push(""))
}
