package sql

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sampleRow = `{"i":7,"f":-2.5,"s":"héllo wörld","t":true,"n":null,"a":[3,1,null,3],"e":[],
	"o":{"k":1,"end":2,"deep":{"x":1,"y":2}},"when":1700000040500,"csv":"a,b,c"}`

// Each line is an expression and its value as JSON, or after "!" part of its error.
const expressionCases = `
1e3 + .5                        => 1000.5
7 % -4                          => 3
f % 2                           => -0.5
- -i                            => 7
-n                              => null
2 + 3 * 4 - 6 / 4               => 13
1 | 2 & 3 ^ 4                   => 7
i & 3                           => 3
t ^ t                           => false
f & 1                           => ! whole numbers
i % 0                           => ! division by zero
9223372036854775807 + 1         => ! does not fit
-9223372036854775808 / -1       => ! does not fit
4611686018427387904 * 2         => ! does not fit
-9223372036854775807 - 2        => ! does not fit
1e308 * 10                      => ! not a finite number
s + s                           => ! two numbers
9007199254740993 > 9007199254740992 => true
"a" < 'b'                       => true
s = 1                           => ! cannot compare
o = o                           => ! cannot compare
i BETWEEN 7 AND 3 + 4 AND t     => true
i NOT BETWEEN 1 AND 6           => true
n NOT BETWEEN 1 AND 6           => false
s BETWEEN 1 AND 2               => ! cannot compare
3 IN a                          => true
2 NOT IN a                      => true
2 NOT IN n                      => true
2 IN i                          => ! an array
"a.c" LIKE "a.c"                => true
"abc" LIKE "a.c"                => false
"5%" LIKE "_\\%"                => true
"a\nb" LIKE "a%"                => true
n LIKE "%" OR n NOT LIKE "%"    => false
i LIKE "7"                      => ! a string
n OR t                          => true
NOT i > 7 AND NOT NOT t         => true
NOT n                           => null
i AND t                         => ! a boolean
n IS NULL AND i IS NOT NULL     => true
'it\'s "x"\t\u00e9\d'           => "it's \"x\"\té\\d"
CASE i WHEN 1 THEN "a" WHEN 7 THEN "b" END => "b"
CASE n WHEN n THEN 1 ELSE 2 END => 2
CASE WHEN n THEN 1 END          => null
CASE WHEN t THEN 1 ELSE 1 / 0 END => 1
o.end + o->deep.y + demo.o.k    => 5
o["k"]                          => 1
a[-4]                           => 3
a[-5]                           => ! out of range
a[0.5]                          => ! whole number
a[1:3]                          => [1,null]
a[:-1]                          => [3,1,null]
a[-2:]                          => [null,3]
e[:]                            => []
a[3:1]                          => ! after its end
a[1:9]                          => ! out of range
a->k                            => ! has no member
n[0]                            => null
abs(-3) / 2                     => 1
abs(n)                          => null
abs(s)                          => ! a number
round(2.345, 1)                 => 2.3
round(1250, -2)                 => 1300
trunc(0.29, 2)                  => 0.29
trunc(-199.9, -2)               => -100
trunc(i, 3)                     => 7
sqrt(f)                         => ! finite
acos(i)                         => null
log(100) + log(2, 8)            => 5
sign(f) + ceiling(f) + pow(2, 3) => 5
bitand(6, 3) + bitor(4, 1) + bitxor(1, 1) + bitnot(0) => 6
degrees(pi())                   => 180
rand() < 1                      => true
length(s) + length(a) + length(o) + length(n) => 18
numbytes(s)                     => 13
substring(s, 1, 4)              => "éll"
substring(s, indexof(s, "w"))   => "wörld"
substring(s, 99)                => ""
substring(s, i, 1)              => ! after the end
split_value(csv, ",", -1)       => "c"
startswith(n, "a")              => false
indexof(n, "a")                 => -1
concat(` + "`when`" + `, t, n, a) => "1700000040500true[3,1,null,3]"
lpad(rpad("x", 1), 2)           => "  x "
lpad(s, 999999999)              => ! longer than
reverse("añb")                  => "bña"
format(1234.567, 2)             => "1234.57"
regexp_substr(s, "w\S+")        => "wörld"
regexp_replace(csv, "(\w),", "$1;") => "a;b;c"
regexp_matches(s, concat("(", i)) => ! missing closing
cast(f, "bigint")               => -2
cast("010", "bigint") + cast("0x10", "bigint") => 26
cast("1.5", "bigint")           => ! cannot convert
cast(1e19, "bigint")            => ! cannot convert
cast("NaN", "float")            => ! cannot convert
cast(t, "float")                => 1
cast(f, "boolean")              => true
cast(i, "string")               => "7"
cast(n, "string")               => null
cast("aGk=", "bytea")[1]        => 105
cast(1700000040500, "datetime") => "2023-11-14T22:14:00.5Z"
cast("2024-05-01 10:00:00", "datetime") > "2024-05-01T11:00:00+02:00" => true
cast(decode(encode(s, "base64"), "base64"), "string") => "héllo wörld"
decode(s, "base64")             => ! illegal base64
parse_json("[1, 2] x")          => ! more after
to_json("<")                    => "\"\\u003c\""
hex2dec(dec2hex(255))           => 255
crc32("a")                      => "e8b7be43"
sha1("")                        => "da39a3ee5e6b4b0d3255bfef95601890afd80709"
length(newuuid())               => 36
coalesce(n, fail(), 1)          => ! thrown
cardinality(a) * 10 + array_cardinality(a) => 43
array_contains(a, 3) AND array_contains(a, n) AND NOT array_contains(n, 1) => true
array_contains_any(a, array_create(9, 1)) => true
array_create(array_position(a, 3), n, array_last_position(a, 3), array_position(a, 9)) => [0,3,-1]
array_remove(a, 3)              => [1,null]
array_distinct(a)               => [3,1,null]
array_sort(array_concat(a, n, array_create(10))) => [1,3,3,10,null]
array_sort(array_create(1, "a")) => ! cannot compare
array_union(a, array_create(4, 1)) => [3,1,null,4]
array_intersect(a, array_create(1, 5, 3)) => [1,3]
array_except(a, array_create(1)) => [3,null]
array_max(a) - array_min(a)     => 2
array_flatten(array_create(e, a, 5)) => [3,1,null,3,5]
array_join(a, "-", "?")         => "3-1-?-3"
cardinality(array_shuffle(a))   => 4
element_at(a, -1)               => 3
repeat("x", 2)                  => ["x","x"]
sequence(5, 1, -2)              => [5,3,1]
sequence(1, 99999999)           => ! elements
keys(o)                         => ["deep","end","k"]
values(o.deep)                  => [1,2]
zip(items(o.deep))              => {"x":1,"y":2}
object(keys(o.deep), a[:2])     => {"x":3,"y":1}
kvpair_array_to_obj(obj_to_kvpair_array(o.deep)) => {"x":1,"y":2}
object_construct("a", n, n, 1)  => {"a":null}
object_construct(i, 1)          => ! as the key
object_concat(o.deep, n, object_construct("x", 5)) => {"x":5,"y":2}
erase(o, array_create("deep", "end")) => {"k":1}
object_pick(o, "k", "deep.y", "no") => {"deep":{"y":2},"k":1}
object_size(o)                  => 3
format_time(1700000040500, "yyyy-MM-dd'T'HH:mm:ss.SSS 'day 1' EEE") => "2023-11-14T22:14:00.500 day 1 Tue"
hour(convert_tz(1700000040500, "Asia/Tokyo")) => 7
date_calc("2024-02-28", "36h")  => "2024-02-29 12:00:00"
last_day("2024-02-03")          => "2024-02-29"
from_unix_time(to_seconds(1700000040500)) => "2023-11-14 22:14:00"
concat(month_name("2024-02-03"), day("2024-02-03"), day_name("2024-02-03")) => "February3Saturday"
hour(s)                         => ! expected a time
length(now(3)) + length(cur_date()) => 33
concat(meta(topic), mqtt(QoS), meta(nothing), rule_id()) => "in/71r1"
echo(*)->o->k + echo(o)->k + length(*) => 12
`

func TestExpressions(t *testing.T) {
	for line := range strings.Lines(strings.TrimSpace(expressionCases)) {
		expression, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		t.Run(strings.TrimSpace(expression), func(t *testing.T) {
			got := start(t, "SELECT "+expression+" AS x FROM demo", Options{SendNilField: true, RuleID: "r1"}).push(sampleRow)
			require.Len(t, got, 1)
			if problem, fails := strings.CutPrefix(want, "! "); fails {
				assert.Regexp(t, `^error 1: .* \(SQL 1:\d+\): .*`+problem, got[0])
			} else {
				assert.Equal(t, `[{"x":`+want+`}]`, got[0])
			}
		})
	}
}

func TestAggregates(t *testing.T) {
	for expression, want := range map[string]string{
		"sum(v)":                       "12",
		"avg(cast(v, 'bigint') + 1)":   "4",
		"max(k)":                       `"b"`,
		"sum(missing)":                 "null",
		"count(missing)":               "0",
		"var(v)":                       "3.5",
		"stddevs(v * 0)":               "0",
		"median(v)":                    "2.5",
		"percentile_cont(v, 0.25)":     "1.75",
		"percentile_disc(v, 0.5)":      "2",
		"last_value(v, true)":          "3",
		"last_value(v, false)":         "null",
		"merge_agg(*)":                 `{"k":"a","v":3}`,
		"deduplicate(k, true)":         `[{"k":"a","v":1},{"k":"b","v":6}]`,
		"collect(*)[1]->v":             "6",
		"sum(9223372036854775807) > 0": "true",
	} {
		r := start(t, "SELECT "+expression+" AS x FROM demo GROUP BY COUNTWINDOW(5)", Options{SendNilField: true})
		got := r.push(`[{"k":"a","v":1},{"k":"b","v":6},{"k":"a","v":2},{"k":"b","v":3},{"k":"a"}]`)
		assert.Equal(t, []string{`[{"x":` + want + `}]`}, got, expression)
	}
}

func TestAnalyticFunctions(t *testing.T) {
	for expression, want := range map[string]string{
		"lag(v)":                          "null 1 1 1 4",
		"lag(v, 1, 0, false)":             "0 1 1 null 4",
		"lag(v) OVER (WHEN v > 1)":        "null null null null 4",
		"lag(lag(v))":                     "null null 1 1 1",
		"latest(v) OVER (PARTITION BY k)": "1 1 1 4 2",
		"latest(missing, 9)":              "9 9 9 9 9",
		"had_changed(true, v)":            "true false false true true",
		"had_changed(false, v)":           "true false true true true",
		"changed_col(true, v)":            "1 null null 4 2",
		"acc_sum(v)":                      "1 2 2 6 8",
		"acc_count(v)":                    "1 2 2 3 4",
		"acc_max(v, k = 'b', v = 4)":      "0 1 1 4 0",
	} {
		r := start(t, "SELECT "+expression+" AS x FROM demo", Options{SendNilField: true})
		got := r.push(`[{"k":"a","v":1},{"k":"b","v":1},{"k":"a"},{"k":"b","v":4},{"k":"a","v":2}]`)
		assert.Equal(t, want, strings.NewReplacer(`[{"x":`, "", "}]", "").Replace(strings.Join(got, " ")), expression)
	}
}

func TestColumns(t *testing.T) {
	for columns, want := range map[string]string{
		"demo.*, 1 AS a":                         `[{"a":1,"l":[1,{"k":2}],"n":null}]`,
		"* EXCEPT(l), missing AS a":              `[{"n":null}]`,
		"demo.n, (a), n AS m":                    `[{"kuiper_field_0":5,"n":null}]`,
		"a + 1 AS b INVISIBLE, b * 2 AS a":       `[{"a":12}]`,
		"a + 1 AS a, a AS b, demo.a AS c":        `[{"a":6,"b":6,"c":5}]`,
		"a, unnest(l) AS e":                      `[{"a":5,"e":1}] [{"a":5,"k":2}]`,
		"extract(l[1])":                          `[{"k":2}]`,
		"unnest(a)":                              `error 1: unnest (SQL 1:8): expected an array but got the number 5`,
		`changed_cols("c_", true, a, n), a AS b`: `[{"b":5,"c_a":5}]`,
	} {
		got := start(t, "SELECT "+columns+" FROM demo", Options{}).push(`{"a":5,"n":null,"l":[1,{"k":2}]}`)
		assert.Equal(t, want, strings.Join(got, " "), columns)
	}
}
