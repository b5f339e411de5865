package sql

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRefusedStatements(t *testing.T) {
	const window = " FROM demo GROUP BY COUNTWINDOW(2)"
	for statement, want := range map[string]string{
		"":                                        `line 1, column 1: the statement ends too soon: expected "SELECT"`,
		"SELECT a,\n  b +\nFROM demo":             `line 3, column 1: unexpected "FROM": expected an expression`,
		"SELECT a b FROM demo":                    `column 10: unexpected "b": expected "," or "AS" or "FROM"`,
		"SELECT a FROM -- nothing":                `ends too soon: expected a name`,
		"SELECT abs(a FROM demo":                  `column 14: unexpected "FROM": expected "," or ")"`,
		"SELECT a AS over FROM demo":              `expected a name (a keyword needs backticks to be a name)`,
		"SELECT a FROM demo WHERE a NOT 3":        `expected "BETWEEN" or "IN" or "LIKE"`,
		"SELECT a BETWEEN 1 OR 2 FROM demo":       `"AND"`,
		"SELECT CASE WHEN a THEN 1 FROM demo":     `expected "WHEN" or "ELSE" or "END"`,
		"SELECT 'é FROM demo":                     `column 8: ' is not closed`,
		"SELECT “a” FROM demo":                    `column 8: unexpected character "“"`,
		"SELECT 1e999 FROM demo":                  `out of range`,
		"SELECT a FROM demo; SELECT b FROM demo":  `column 21: unexpected "SELECT"`,
		"SELECT a FROM demo INNER JOIN b ON true": `JOIN is not supported`,
		"SELECT a FROM (SELECT a FROM demo)":      `subqueries are not supported`,
		"SELECT DISTINCT a FROM demo":             `DISTINCT is not supported`,
		"SELECT a FROM ghost":                     `column 15: stream "ghost" does not exist`,
		"SELECT Echo(a) FROM demo":                `column 8: function "Echo" does not exist`,
		"SELECT row_number() FROM demo":           `row_number is not supported`,
		"SELECT substring(a) FROM demo":           `substring takes 2 to 3 argument(s), not 1`,
		"SELECT pi(1) FROM demo":                  `pi takes 0 argument(s)`,
		"SELECT object_construct(a) FROM demo":    `an even number`,
		"SELECT cast(a, 'int') FROM demo":         `column 16: cast: unknown type "int"`,
		"SELECT regexp_matches(a, '(') FROM demo": `missing closing )`,
		"SELECT a, o.a FROM demo":                 `column 11: two columns are named "a"`,
		"SELECT * AS a FROM demo":                 `* cannot have an alias`,
		"SELECT abs(unnest(a)) FROM demo":         `must be a whole column`,
		"SELECT abs(a) OVER (WHEN a) FROM demo":   `takes no OVER`,
		"SELECT a FROM demo GROUP BY a":           `needs a window`,
		"SELECT countwindow(2) FROM demo":         `belongs in GROUP BY`,

		"SELECT sum(max(a))" + window:                             `cannot be used in another aggregate`,
		"SELECT lag(sum(a))" + window:                             `cannot be used in lag`,
		"SELECT sum(a) AS s" + window + ", s":                     `cannot be used in GROUP BY`,
		"SELECT a" + window + " HAVING a > 1":                     `use WHERE`,
		"SELECT a" + window + " ORDER BY 1":                       `not a constant`,
		"SELECT a" + window + ", COUNTWINDOW(3)":                  `only one window`,
		"SELECT a" + window + " OVER (WHEN a)":                    `only a sliding window`,
		"SELECT a" + window + " FILTER(WHERE window_end() > 0)":   `bounds of the window`,
		"SELECT a FROM demo GROUP BY COUNTWINDOW(2, 3)":           `must not exceed`,
		"SELECT a FROM demo GROUP BY TUMBLINGWINDOW(ss, 0)":       `whole number from 1`,
		"SELECT a FROM demo GROUP BY TUMBLINGWINDOW(s, 1)":        `dd, hh, mi, ss or ms`,
		"SELECT a FROM demo GROUP BY HOPPINGWINDOW(ss, 1)":        `expected HOPPINGWINDOW(unit, length, hop)`,
		"SELECT a FROM demo GROUP BY TUMBLINGWINDOW(dd, 9999999)": `whole number from 1`,
		"SELECT a FROM demo GROUP BY STATEWINDOW(a, b)":           `statewindow is not supported`,

		"SELECT " + strings.Repeat("(", 101):             `nested more than 100 deep`,
		"SELECT " + strings.Repeat("CASE a.end + ", 101): `nested more than 100 deep`,
		"SELECT " + strings.Repeat("a+", 40_000):         `longer than 64 KiB`,
	} {
		_, err := planOn(t, schemaless, statement, Options{})
		assert.ErrorContains(t, err, want)
		assert.ErrorAs(t, err, new(*Error))
	}
}

func TestLongAndDeepStatementsRun(t *testing.T) {
	for expression, want := range map[string]string{
		strings.Repeat("v+", 5000) + "v":                          "5001",
		strings.Repeat("- ", 5000) + "v":                          "1",
		strings.Repeat("(", 100) + "v" + strings.Repeat(")", 100): "1",
	} {
		assert.Equal(t, []string{`[{"x":` + want + `}]`}, start(t, "SELECT "+expression+" AS x FROM demo", Options{}).push(`{"v":1}`))
	}
}

func TestPlanDescribesItself(t *testing.T) {
	for statement, stateless := range map[string]bool{
		"SELECT echo(a), all(a), echo(b) AS c FROM demo":      true,
		"SELECT lag(a) FROM demo":                             false,
		"SELECT changed_cols('', true, a) FROM demo":          false,
		"SELECT a FROM demo GROUP BY TUMBLINGWINDOW(ss, 1)":   false,
		"\ufeffSELECT a\r\nFROM demo WHERE tick() > 1 -- end": true,
	} {
		assert.Equal(t, stateless, start(t, statement, Options{}).plan.Stateless(), statement)
	}
	plan := start(t, "SELECT echo(a) AS x, x + 1, echo(b) AS c FROM demo WHERE x > tick()", Options{}).plan
	assert.ElementsMatch(t, []string{"echo", "echo", "tick"}, plan.CallSites())
}

func TestRefusedStreams(t *testing.T) {
	for statement, want := range map[string]string{
		`CREATE TABLE t () WITH (DATASOURCE="a")`:                   `CREATE TABLE is not supported`,
		`CREATE STREAM in () WITH ()`:                               `column 15: unexpected "in": expected a name`,
		`CREATE STREAM s WITH ()`:                                   `expected "("`,
		`CREATE STREAM s (a INT) WITH ()`:                           `unknown type INT`,
		`CREATE STREAM s (a FLOAT, a STRING) WITH ()`:               `declared twice`,
		`CREATE STREAM s (a FLOAT DEFAULT 1) WITH ()`:               `DEFAULT is not supported`,
		`CREATE STREAM s () WITH (TYPE="file")`:                     `TYPE="file" is not supported`,
		`CREATE STREAM s () WITH (FORMAT="protobuf")`:               `FORMAT="protobuf" is not supported`,
		`CREATE STREAM s () WITH (KEY="a", key="b")`:                `KEY is given twice`,
		`CREATE STREAM s () WITH (SCHEMAID="a.b")`:                  `SCHEMAID is not supported`,
		`CREATE STREAM s () WITH (TIMESTAMP_FORMAT="yyy")`:          `yyy is not a part`,
		`CREATE STREAM s (a BYTEA, b BYTEA) WITH (FORMAT="BINARY")`: `only one field`,
	} {
		_, err := ParseStream(statement)
		assert.ErrorContains(t, err, want)
	}
}

func TestParseStream(t *testing.T) {
	stream, err := ParseStream("create stream `a b` (p struct(l array(bigint))) with (datasource='x/#', Shared=true);")
	require.NoError(t, err)
	list := Field{Name: "l", Type: Type{Kind: "array", Element: &Type{Kind: "bigint"}}}
	assert.Equal(t, &Stream{
		Name:    "a b",
		Fields:  []Field{{Name: "p", Type: Type{Kind: "struct", Fields: []Field{list}}}},
		Options: map[string]string{"DATASOURCE": "x/#", "SHARED": "true"},
	}, stream)
}
