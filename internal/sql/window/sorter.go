package window

import (
	"container/heap"
	"math"
)

// Sorter puts rows in event-time order. It holds each until the watermark, the
// newest time seen less the tolerance, has reached it.
type Sorter[Row any] struct {
	tolerance int64
	watermark int64
	newest    int64
	waiting   itemHeap[Row]
	bytes     int
	// leaders are the waiting rows that were the newest when they came. The
	// earliest message still waiting is always the first of them.
	leaders []Place
}

// NoWatermark is the watermark before the first row.
const NoWatermark = math.MinInt64

// NewSorter makes a sorter with a tolerance in milliseconds.
func NewSorter[Row any](tolerance int64) *Sorter[Row] {
	return &Sorter[Row]{tolerance: tolerance, watermark: NoWatermark, newest: NoWatermark}
}

// Add takes a row, unless it is older than the watermark.
func (s *Sorter[Row]) Add(item Item[Row]) (onTime bool) {
	if item.Time < s.watermark {
		return false
	}
	if item.Time > s.newest {
		s.newest = item.Time
		s.leaders = append(s.leaders, item.Place)
	}
	s.waiting = append(s.waiting, item)
	heap.Fix(&s.waiting, len(s.waiting)-1)
	s.bytes += item.Bytes
	s.Raise(item.Time - s.tolerance)
	return true
}

// Raise moves the watermark forward.
func (s *Sorter[Row]) Raise(watermark int64) {
	s.watermark = max(s.watermark, watermark)
	for len(s.leaders) > 0 && s.leaders[0].Time <= s.watermark {
		s.leaders = s.leaders[1:]
	}
}

// Next gives the earliest row that the watermark has reached.
func (s *Sorter[Row]) Next() (item Item[Row], ok bool) {
	if len(s.waiting) == 0 || s.waiting[0].Time > s.watermark {
		return item, false
	}
	item = s.waiting[0]
	heap.Pop(&s.waiting)
	s.bytes -= item.Bytes
	return item, true
}

// Watermark is the time before which no more rows are taken.
func (s *Sorter[Row]) Watermark() int64 { return s.watermark }

// Newest is the latest time seen.
func (s *Sorter[Row]) Newest() int64 { return s.newest }

// Bytes is the size of the rows that wait.
func (s *Sorter[Row]) Bytes() int { return s.bytes }

// OldestSeq is the least sequence number of the rows ahead of the watermark.
func (s *Sorter[Row]) OldestSeq() uint64 {
	if len(s.leaders) == 0 {
		return math.MaxUint64
	}
	return s.leaders[0].Seq
}

// itemHeap passes no items through Push and Pop, which would allocate for each.
type itemHeap[Row any] []Item[Row]

func (h itemHeap[Row]) Len() int           { return len(h) }
func (h itemHeap[Row]) Less(i, j int) bool { return h[i].Before(h[j].Place) }
func (h itemHeap[Row]) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *itemHeap[Row]) Push(item any)     { *h = append(*h, item.(Item[Row])) }

func (h *itemHeap[Row]) Pop() any {
	last := len(*h) - 1
	(*h)[last] = Item[Row]{}
	*h = (*h)[:last]
	return nil
}
