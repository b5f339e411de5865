package jsonnumber

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNumbersAreWrittenAsEncodingJSONWritesThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := []float64{0, 9, 10, 99, 100, 999, 1000, 1 << 53, 1e21, 1e-6, 1e-7, 0.1 + 0.2, 999999999.999999, math.MaxFloat64, 5e-324}
	for range 20_000 {
		digits := random.Int64N(int64(math.Pow10(1 + random.IntN(17))))
		numbers = append(numbers, float64(digits)/math.Pow10(random.IntN(9)), -random.ExpFloat64()*math.Pow10(random.IntN(60)-30))
	}
	for _, number := range numbers {
		want, err := json.Marshal(number)
		require.NoError(t, err)
		require.Equal(t, "10"+string(want), string(Append([]byte("10"), number)))
	}
	require.Equal(t, "0", string(Append(nil, math.Copysign(0, -1))))
	require.Equal(t, "nullnull", string(Append(Append(nil, math.NaN()), math.Inf(-1))))
}
