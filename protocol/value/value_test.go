package value_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/denopool/denopool/internal/valuetest"
	"github.com/denopool/denopool/protocol/value"
)

var defaults value.Limits

func encode(t testing.TB, v any) []byte {
	t.Helper()
	data, err := value.Append(nil, v, defaults)
	require.NoError(t, err)
	return data
}

func requireError(t *testing.T, err error, path, reason string) {
	t.Helper()
	var refused *value.Error
	require.ErrorAs(t, err, &refused)
	assert.Equal(t, path, refused.Path)
	assert.Contains(t, refused.Reason, reason)
}

func nested(depth int) (v any) {
	for range depth {
		v = []any{v}
	}
	return v
}

func TestRandomValuesMatchEncodingJSON(t *testing.T) {
	for seed := range uint64(1500) {
		v := valuetest.Random(seed)
		data := encode(t, v)
		valuetest.MatchesJSON(t, v, func(into any) error { return value.Decode(data, into, defaults) })
	}
}

func TestNumbersAreWrittenAsEncodingJSONWritesThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := make([]float64, 50_000)
	for i := range numbers {
		numbers[i] = float64(random.Int64()>>random.IntN(63)-1000) / math.Pow10(random.IntN(12))
	}
	want, err := json.Marshal(numbers)
	require.NoError(t, err)
	var got json.RawMessage
	require.NoError(t, value.Decode(encode(t, numbers), &got, defaults))
	require.True(t, bytes.Equal(want, got))
}

func TestTheWireIsMsgpack(t *testing.T) {
	for seed := range uint64(300) {
		args, err := value.AppendArgs(nil, []any{valuetest.Random(seed)}, defaults)
		require.NoError(t, err)
		var whole msgpack.RawMessage
		require.NoError(t, msgpack.Unmarshal(args, &whole))
		require.Len(t, whole, len(args))
	}

	type record struct {
		Text  string
		Bytes []byte
		When  time.Time
		Ints  []int64
		Float float64
	}
	want := record{"né", []byte{1}, time.Unix(-5, 7), []int64{-33, 5, 300, 1 << 20, 1 << 60}, 0.1}
	var got record
	require.NoError(t, msgpack.Unmarshal(encode(t, want), &got))
	assert.Equal(t, want, got)
}

func TestDecodeIntoAny(t *testing.T) {
	when := time.Date(2026, 3, 4, 10, 15, 0, 5, time.UTC)
	huge := new(big.Int).Lsh(big.NewInt(1), 70)
	data := encode(t, []any{1, int64(1 << 53), int64(1<<53 + 1), uint64(math.MaxUint64), huge, []byte{1}, when, math.Inf(-1), "a\xffb"})
	want := []any{1.0, float64(1 << 53), int64(1<<53 + 1), uint64(math.MaxUint64), huge, []byte{1}, when, math.Inf(-1), "a\ufffdb"}

	var got any
	require.NoError(t, value.Decode(data, &got, defaults))
	var row value.Row
	require.NoError(t, value.Decode(data, &row, defaults))
	clear(data)

	assert.Equal(t, want, got)
	want[3] = new(big.Int).SetUint64(math.MaxUint64)
	assert.Equal(t, want, row.Value)
}

func TestDecodeConverts(t *testing.T) {
	type names struct{ Größe, Exact, EXACT int }
	var held int
	for _, c := range []struct{ from, into, want any }{
		{[]byte{1, 2}, new([]int), &[]int{1, 2}},
		{[]byte{1, 2}, new([3]byte), &[3]byte{1, 2}},
		{[]byte{1, 2}, new(string), new("AQI=")},
		{"AQI=", new([]byte), &[]byte{1, 2}},
		{[]int{1, 2}, new([]byte), &[]byte{1, 2}},
		{time.Unix(1, 0), new(string), new("1970-01-01T00:00:01.000Z")},
		{"1970-01-01T00:00:01Z", new(time.Time), new(time.Unix(1, 0).UTC())},
		{float64(1 << 60), new(int64), new(int64(1 << 60))},
		{int64(1 << 60), new(float64), new(float64(1 << 60))},
		{math.Inf(1), new(float32), new(float32(math.Inf(1)))},
		{1.5, new(json.Number), new(json.Number("1.5"))},
		{nil, new(7), new(7)},
		{map[string]any{"gRÖßE": 1, "EXACT": 2, "other": nested(3)}, new(names), &names{Größe: 1, EXACT: 2}},
		{[]int{4}, &[]any{&held}, &[]any{new(4)}},
		{[]any{math.NaN(), 1e21, 1e-7, math.Copysign(0, -1), "\n<"}, new(json.RawMessage), new(json.RawMessage(`[null,1e+21,1e-7,0,"\n<"]`))},
		{time.Date(12345, 1, 2, 0, 0, 0, 0, time.UTC), new(json.RawMessage), new(json.RawMessage(`"+012345-01-02T00:00:00.000Z"`))},
	} {
		require.NoError(t, value.Decode(encode(t, c.from), c.into, defaults), "%v into %T", c.from, c.into)
		assert.Equal(t, c.want, c.into)
	}
}

type panicky struct{}

func (panicky) MarshalJSON() ([]byte, error) { panic("no way out") }
func (*panicky) UnmarshalJSON([]byte) error  { panic("no way in") }

type failing struct{}

func (failing) MarshalText() ([]byte, error) { return nil, errors.New("not today") }

func TestWhatDoesNotFitIsAnErrorWithItsPath(t *testing.T) {
	type line struct {
		Count int8  `json:"count"`
		ID    int64 `json:"id,string"`
	}
	for _, c := range []struct {
		from, into   any
		path, reason string
	}{
		{map[string]any{"a b": []any{nil, map[string]int{"count": 300}}}, new(map[string][]line), `$["a b"][1].count`, "the number 300 does not fit int8"},
		{1.5, new(int), "$", "the number 1.5 does not fit int"},
		{-1, new(uint), "$", "-1 does not fit uint"},
		{math.NaN(), new(int), "$", "NaN does not fit int"},
		{float64(1 << 63), new(int64), "$", "does not fit int64"},
		{1e300, new(float32), "$", "does not fit float32"},
		{uint64(1 << 63), new(int64), "$", "the BigInt 9223372036854775808 does not fit int64"},
		{int64(1<<53 + 1), new(float64), "$", "does not fit float64"},
		{"1", new(int), "$", "a string does not fit int"},
		{1, new(string), "$", "does not fit string"},
		{true, new(error), "$", "true does not fit error"},
		{"!", new([]byte), "$", "base64"},
		{"x", new(json.Number), "$", "does not fit json.Number"},
		{[]int{1, 2, 3}, new([2]int), "$", "an array of length 3 does not fit [2]int"},
		{[]byte{1, 200}, new([]int8), "$[1]", "200 does not fit int8"},
		{map[string]int{"x": 1}, new(map[int]int), "$.x", "the key does not fit int"},
		{map[string]int{"id": 1}, new(line), "$.id", ",string"},
		{[]string{"nowhere"}, new([]netip.Addr), "$[0]", "ParseAddr"},
		{1, new(panicky), "$", "no way in"},
		{1, 1, "$", "must be a pointer"},
	} {
		requireError(t, value.Decode(encode(t, c.from), c.into, defaults), c.path, c.reason)
	}
}

func TestWhatCannotCrossIsAnErrorWithItsPath(t *testing.T) {
	loop := map[string]any{}
	loop["self"] = loop
	var pointerLoop any
	pointerLoop = &pointerLoop
	for _, c := range []struct {
		arg          any
		path, reason string
	}{
		{map[string]any{"f": []any{func() {}}}, "args[1].f[0]", "func() cannot cross"},
		{struct{ C chan int }{}, "args[1].C", "chan int cannot cross"},
		{map[bool]int{true: 1}, "args[1]", "bool cannot be the key"},
		{loop, "args[1]" + strings.Repeat(".self", 15) + "...", "a cycle"},
		{pointerLoop, "args[1]", "a cycle"},
		{json.RawMessage(`{"a":[1,tru]}`), "args[1].a[1]", "invalid JSON"},
		{json.RawMessage(`1,2`), "args[1]", "invalid JSON"},
		{json.RawMessage{}, "args[1]", "invalid JSON"},
		{json.RawMessage(strings.Repeat("9", 100_001)), "args[1]", "100000 digits"},
		{json.Number("true"), "args[1]", "not a number"},
		{time.Date(300_000, 1, 1, 0, 0, 0, 0, time.UTC), "args[1]", "range of a Date"},
		{value.JSONArgs("[]"), "args[1]", "only argument"},
		{panicky{}, "args[1]", "no way out"},
		{[]failing{{}}, "args[1][0]", "not today"},
	} {
		got, err := value.AppendArgs([]byte("kept"), []any{0, c.arg}, defaults)
		requireError(t, err, c.path, c.reason)
		assert.Equal(t, "kept", string(got))
	}
	_, err := value.AppendArgs(nil, []any{value.JSONArgs(`{}`)}, defaults)
	requireError(t, err, "args", "must be a JSON array")
}

func TestDepthLimit(t *testing.T) {
	limits := value.Limits{MaxDepth: 30}
	for depth, allowed := range map[int]bool{30: true, 31: false} {
		text, err := json.Marshal(nested(depth))
		require.NoError(t, err)
		var errs []error
		for _, arg := range []any{nested(depth), json.RawMessage(text), value.JSONArgs("[" + string(text) + "]")} {
			_, err := value.AppendArgs(nil, []any{arg}, limits)
			errs = append(errs, err)
		}
		type list []list
		for _, into := range []any{new(any), new(json.RawMessage), new(list)} {
			errs = append(errs, value.Decode(encode(t, nested(depth)), into, limits))
		}
		errs = append(errs, value.Decode(encode(t, map[string]any{"skipped": nested(depth - 1)}), &struct{}{}, limits))
		for _, err := range errs {
			if allowed {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, "the depth limit is 30")
			}
		}
	}
}

func TestSizeLimit(t *testing.T) {
	limits := value.Limits{MaxBytes: 1000}
	// Forty levels of two references each would be a terabyte.
	var shared any
	for range 40 {
		shared = []any{shared, shared}
	}
	long := strings.Repeat("1", 1001)
	for _, arg := range []any{long, []byte(long), json.RawMessage(long), make([]float64, 1001), map[string]int{long: 1}, shared} {
		_, err := value.AppendArgs(nil, []any{arg}, limits)
		assert.ErrorContains(t, err, "the limit is 1000 bytes", "%T", arg)
	}
	_, err := value.AppendArgs(make([]byte, 5000), []any{long[:990]}, limits)
	assert.NoError(t, err, "what dst already holds does not count")
	assert.ErrorContains(t, value.Decode(encode(t, long), new(any), limits), "the limit is 1000 bytes")
}

func TestMessagesAreShortAndPrintable(t *testing.T) {
	key := "\x1b[2J\n" + strings.Repeat("k", 1<<20)
	err := value.Decode(encode(t, map[string]string{key: key}), new(map[string]netip.Addr), defaults)
	require.Error(t, err)
	assert.Less(t, len(err.Error()), 1000)
	assert.NotRegexp(t, "[\x1b\n]", err.Error())
}

func TestOneShapeIsSentOnce(t *testing.T) {
	rows := make([]any, 100)
	for i := range rows {
		rows[i] = map[string]any{"temperature": i, fmt.Sprint("kind", i%2): true}
	}
	args, err := value.AppendArgs(nil, rows, defaults)
	require.NoError(t, err)
	assert.Equal(t, 2, strings.Count(string(args), "temperature"))
}
