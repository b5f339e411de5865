package value_test

import (
	"bytes"
	"encoding/json"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/valuetest"
	"github.com/denopool/denopool/protocol/value"
)

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestDeclaredLengthsAreNotBelieved(t *testing.T) {
	for name, data := range map[string]string{
		"nothing":        "",
		"array":          "\xdd\xff\xff\xff\xff",
		"map":            "\xdf\x7f\xff\xff\xff",
		"string":         "\xdb\x7f\xff\xff\xff",
		"bytes":          "\xc6\x7f\xff\xff\xff",
		"extension":      "\xc9\x7f\xff\xff\xff\x01",
		"nested arrays":  strings.Repeat("\xdc\x20\x00", 900) + strings.Repeat("\xc0", 0x2000),
		"endless depth":  strings.Repeat("\x91", 1<<20),
		"trailing bytes": "\xc0\xc0",
		"array as key":   "\x81\x90\x01",
		"BigInt of text": "\xc7\x03\x011\n2",
		"JSON extension": "\xc7\x01\x021",
	} {
		for _, into := range []any{new(any), new(json.RawMessage), new([]int64), new(map[string]string), new(valuetest.Tree)} {
			var err error
			allocated := allocatedBy(func() { err = value.Decode([]byte(data), into, defaults) })
			assert.Error(t, err, "%s into %T", name, into)
			assert.Less(t, allocated, uint64(4<<20), "%s into %T", name, into)
		}
	}
}

func TestSmallDataCannotBecomeHugeValues(t *testing.T) {
	limits := value.Limits{MaxBytes: 1 << 20}
	const count = "\xdd\x00\x04\x00\x00"
	for _, c := range []struct {
		item string
		into any
	}{
		{"\xc0", new([][4096]byte)},
		{"\x90", new([]*[4096]byte)},
		{"\x81\xa0\xc0", new(any)},
		{"\x81\xa0\xc0", new([]map[string][64]byte)},
	} {
		data := []byte(count + strings.Repeat(c.item, 1<<18))
		var err error
		allocated := allocatedBy(func() { err = value.Decode(data, c.into, limits) })
		assert.ErrorContains(t, err, "too large", "%T", c.into)
		assert.Less(t, allocated, uint64(20*limits.MaxBytes), "%T", c.into)
	}
}

func FuzzDecode(f *testing.F) {
	for seed := range uint64(40) {
		f.Add(encode(f, valuetest.Random(seed)))
	}
	f.Add([]byte("\xa3\n\xff\""))
	type typed struct {
		A, ID  *typed
		Time   time.Time
		Bytes  [2]byte
		Number json.Number
		Levels map[valuetest.Level]float32
		Quoted int `json:",string"`
		valuetest.Tree
	}
	limits := value.Limits{MaxBytes: 1 << 16, MaxDepth: 50}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, into := range []any{new(typed), new([]typed), new(map[int]string), new([]byte), new(value.Row)} {
			if err := value.Decode(data, into, limits); err != nil {
				require.IsType(t, &value.Error{}, err)
			}
		}
		var raw json.RawMessage
		if value.Decode(data, &raw, limits) == nil {
			require.True(t, json.Valid(raw) && utf8.Valid(raw) && !bytes.ContainsAny(raw, "\r\n"), "%q", raw)
		}
	})
}

func FuzzRawJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-0.5e+3,true,false,null,"\u00e9\n\ud800"],"a":{}}`, ` [ ] `, `9007199254740993`, "\"\xff\"",
		`[0,-1,2.5,3e1,4]`, `[01,1]`, `[1.,1]`, `[-,1]`, `[1,,1]`, `[1,`,
		`[1,]`, `[,1]`, `{"a":1,}`, `{"a"}`, `{1:2}`, `[1}`, `01`, `1.`, `-`, `1e`, `"\x"`, `"\u12"`, "\"\n\"", `"`, "1\x00", ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		// The padding takes the text down the path that only checks it.
		padded := json.RawMessage(strings.Repeat(" ", 64) + string(text))
		limits := value.Limits{MaxDepth: 10_000} // encoding/json's
		_, err := value.AppendArgs(nil, []any{padded}, limits)
		require.Equal(t, json.Valid(text), err == nil, "%v", err)
		data, err := value.Append(nil, padded, limits)
		require.Equal(t, json.Valid(text), err == nil, "%v", err)

		var want, got any
		var raw json.RawMessage
		if json.Unmarshal(text, &want) == nil {
			require.NoError(t, value.Decode(data, &raw, limits))
			require.NoError(t, json.Unmarshal(raw, &got))
			require.Equal(t, want, got)
		}
	})
}
