package builtin

import (
	"cmp"

	"github.com/denopool/denopool/internal/sql/datum"
)

// Summary stands for a run of values. The zero value stands for none.
type Summary struct {
	count      int64 // of values that are not null
	total      float64
	wholeTotal int64
	inexact    bool    // wholeTotal is not the total
	squares    float64 // sum of squared distances from the mean
	best       any
	err        error
}

// Reducer computes an aggregate from summaries, so that a window need not keep
// its rows, or go over them again when it slides.
type Reducer struct {
	adds, spreads bool
	// direction is 1 to keep the greatest value and -1 to keep the least.
	direction int
	result    func(Summary) (any, error)
}

// Extend takes in further values. They are added in order, so a sum does not
// depend on how its values were split between calls.
func (r *Reducer) Extend(s Summary, values []any) Summary {
	before := s
	for _, value := range values {
		if value == nil {
			continue
		}
		s.count++
		if r.adds {
			s.add(value)
		} else if r.direction != 0 {
			s.prefer(value, r.direction)
		}
	}
	if r.spreads && s.count > before.count {
		mean := s.mean()
		s.squares = before.squaresAround(mean)
		for _, value := range values {
			if x, ok := datum.Float(value); ok {
				s.squares += (x - mean) * (x - mean)
			}
		}
	}
	return s
}

// Merge joins the summaries of two runs.
func (r *Reducer) Merge(a, b Summary) Summary {
	s := a
	s.count, s.total, s.err = a.count+b.count, a.total+b.total, cmp.Or(a.err, b.err)
	s.addWhole(b.wholeTotal, !b.inexact)
	if b.best != nil {
		s.prefer(b.best, r.direction)
	}
	if r.spreads {
		s.squares = a.squaresAround(s.mean()) + b.squaresAround(s.mean())
	}
	return s
}

// Result is the aggregate of the values that a summary stands for.
func (r *Reducer) Result(s Summary) (any, error) {
	if s.err != nil {
		return nil, s.err
	}
	return r.result(s)
}

func (s *Summary) add(value any) {
	x, isNumber := datum.Float(value)
	if !isNumber && s.err == nil {
		s.err = datum.Mismatch("a number", value)
	}
	s.total += x
	whole, isWhole := value.(int64)
	s.addWhole(whole, isWhole)
}

func (s *Summary) addWhole(whole int64, exact bool) {
	var overflow error
	s.wholeTotal, overflow = datum.AddInts(s.wholeTotal, whole)
	s.inexact = s.inexact || !exact || overflow != nil
}

func (s *Summary) prefer(value any, direction int) {
	if s.best == nil {
		// The comparison below then refuses a value that has no order.
		s.best = value
	}
	order, err := datum.Compare(value, s.best)
	if s.err = cmp.Or(s.err, err); order == direction {
		s.best = value
	}
}

func (s *Summary) mean() float64 { return s.total / float64(s.count) }

func (s *Summary) squaresAround(centre float64) float64 {
	if s.count == 0 {
		return 0
	}
	shift := s.mean() - centre
	return s.squares + shift*shift*float64(s.count)
}
