package cli

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

func formatCount[N int | uint64 | float64](n N) string {
	return humanize.Commaf(math.Round(float64(n)))
}

func formatRate(perSecond float64) string {
	if perSecond < 10 {
		return humanize.FtoaWithDigits(perSecond, 1)
	}
	return formatCount(perSecond)
}

// formatSeconds gives a duration to about three digits.
func formatSeconds(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	switch {
	case d >= time.Hour:
		return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
	case d >= 10*time.Second:
		return d.Round(time.Second).String()
	case d <= 0:
		return "0s"
	}
	step := time.Duration(math.Pow10(int(math.Log10(float64(d))) - 2))
	return d.Round(max(step, 100*time.Nanosecond)).String()
}

// sparkline draws a bar for each value. Zero has a mark of its own, so that one error among none shows.
func sparkline(values []float64) string {
	bars := []rune("·▁▂▃▄▅▆▇█")
	peak := slices.Max(append([]float64{math.SmallestNonzeroFloat64}, values...))
	line := make([]rune, len(values))
	for i, value := range values {
		line[i] = bars[int(math.Ceil(max(value, 0)/peak*float64(len(bars)-1)))]
	}
	return string(line)
}
