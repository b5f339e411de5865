package latency_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/denopool/denopool/internal/latency"
)

func TestQuantilesAreWithinAnEighth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var halves [2]latency.Histogram
	durations := make([]time.Duration, 10_000)
	for i := range durations {
		durations[i] = time.Duration(math.Pow(10, 4+7*random.Float64()))
		halves[i%2].Add(durations[i])
	}
	halves[0].Merge(&halves[1])
	slices.Sort(durations)

	for _, q := range []float64{0.01, 0.5, 0.9, 0.99, 1} {
		exact := durations[int(q*float64(len(durations)))-1]
		assert.InEpsilon(t, exact, halves[0].Quantile(q), 0.125, "quantile %v", q)
	}
}

func TestEmptyHistogramHasZeroQuantiles(t *testing.T) {
	assert.Zero(t, new(latency.Histogram).Quantile(0.99))
}

func TestDoublingsHoldEveryDuration(t *testing.T) {
	var h latency.Histogram
	for _, d := range []time.Duration{-time.Second, 999, time.Microsecond, 1023 * time.Microsecond, 1024 * time.Microsecond, 100 * time.Hour} {
		h.Add(d)
	}
	counts := map[int64]uint64{}
	for end, n := range h.Doublings() {
		if n > 0 {
			counts[end.Microseconds()] = n
		}
	}
	assert.Equal(t, map[int64]uint64{1: 2, 2: 1, 1024: 1, 2048: 1, 1 << 32: 1}, counts)
}
