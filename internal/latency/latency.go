// Package latency counts durations in a fixed set of buckets, cheaply enough
// to do it for every call.
package latency

import (
	"iter"
	"math/bits"
	"time"
)

const (
	// Each doubling is split in eight, so a quantile is off by at most an eighth.
	splitBits = 3
	split     = 1 << splitBits
	// The last bucket ends at 2^32 µs, a little over an hour, and takes all that is longer.
	maxMicrosBits = 32
	buckets       = (maxMicrosBits - splitBits + 1) * split
)

// Histogram counts durations to the microsecond. The zero value is empty.
// It is not safe for concurrent use.
type Histogram struct {
	Count uint64
	Sum   time.Duration

	counts [buckets]uint64
}

// Add counts one duration.
func (h *Histogram) Add(d time.Duration) {
	micros := min(uint64(max(d, 0)/time.Microsecond), 1<<maxMicrosBits-1)
	shift := max(bits.Len64(micros)-splitBits-1, 0)
	h.counts[shift*split+int(micros>>shift)]++
	h.Count++
	h.Sum += d
}

// Merge adds another histogram's counts.
func (h *Histogram) Merge(other *Histogram) {
	for i, n := range &other.counts {
		h.counts[i] += n
	}
	h.Count += other.Count
	h.Sum += other.Sum
}

// Quantile estimates the duration that the fraction q of all durations stay
// under. It is zero for an empty histogram.
func (h *Histogram) Quantile(q float64) time.Duration {
	rank := q * float64(h.Count)
	for i, n := range &h.counts {
		if n > 0 && rank <= float64(n) {
			return start(i) + time.Duration(float64(start(i+1)-start(i))*rank/float64(n))
		}
		rank -= float64(n)
	}
	return 0
}

// Doublings yields coarse buckets, each twice as wide as the one before: where
// it ends, and how many durations fell in it. The first ends at 1 µs.
func (h *Histogram) Doublings() iter.Seq2[time.Duration, uint64] {
	return func(yield func(time.Duration, uint64) bool) {
		end, count := time.Microsecond, uint64(0)
		for i, n := range &h.counts {
			count += n
			if start(i+1) == end {
				if !yield(end, count) {
					return
				}
				end, count = 2*end, 0
			}
		}
	}
}

func start(bucket int) time.Duration {
	shift := max(bucket/split-1, 0)
	return time.Duration(bucket-shift*split) << shift * time.Microsecond
}
