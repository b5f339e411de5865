package datum

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKeysAreSortedWhetherOrNotTheyRepeat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		object := map[string]any{fmt.Sprint("odd", random.IntN(2)): nil}
		for i := range narrow * random.IntN(3) {
			object[fmt.Sprint("key", i)] = random.Float64()
		}
		want, err := json.Marshal(object)
		require.NoError(t, err)
		require.Equal(t, string(want), string(AppendJSON(nil, object)))
	}
}
