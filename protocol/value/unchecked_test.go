package value_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/protocol/value"
)

func TestUncheckedArgumentsEndAsCheckedOnesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`1`, `-0.5`, `"text"`, `{"a":[true]}`, `[[[[]]]]`, `9007199254740993`, `900719925474099`, `tru`, `"\x"`, `{"a":}`}
	for range 3000 {
		items := []string{`"` + strings.Repeat("x", random.IntN(80)) + `"`}
		for range random.IntN(4) {
			items = append(items, pieces[random.IntN(len(pieces))])
		}
		text := "[" + strings.Join(items, ",") + "]"
		limits := value.Limits{MaxBytes: 60 + random.IntN(200), MaxDepth: 2 + random.IntN(8)}
		for _, arg := range []any{value.JSONArgs(text), json.RawMessage(text)} {
			want, wantErr := value.AppendArgs(nil, []any{arg}, limits)
			got, err := value.AppendArgsUnchecked(nil, []any{arg}, limits)
			if err == nil {
				err = value.CheckArgs(got, limits)
			}
			require.Equal(t, wantErr, err, text)
			if err == nil {
				require.Equal(t, want, got, text)
			}
		}
	}
}
