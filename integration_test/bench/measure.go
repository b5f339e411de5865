package main

import (
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A step makes some calls, checks their results, and says how many it made.
type step func() (calls int, err error)

// rate gives the calls a second that so many callers make, each repeating its own step, after a warm-up.
func (l *lab) rate(callers int, open func(caller int) (step, error)) (float64, error) {
	steps := make([]step, callers)
	for i := range steps {
		var err error
		if steps[i], err = open(i); err != nil {
			return 0, err
		}
	}
	if _, err := l.repeat(steps, l.warmUp); err != nil {
		return 0, err
	}
	return l.repeat(steps, l.span)
}

// interpreterRate is rate for an engine that has no compiler to warm up.
func (l *lab) interpreterRate(callers int, open func(*lab) (step, error)) (float64, error) {
	l = l.scoped()
	defer l.cleanUp()
	l.warmUp /= 5
	return l.rate(callers, func(int) (step, error) { return open(l) })
}

// repeat runs each step on its own goroutine for the span, and lets the last ones finish.
func (l *lab) repeat(steps []step, span time.Duration) (rate float64, err error) {
	var (
		group errgroup.Group
		over  atomic.Bool
		total atomic.Int64
	)
	start := time.Now()
	defer time.AfterFunc(span, func() { over.Store(true) }).Stop()
	for _, step := range steps {
		group.Go(func() error {
			sum := 0
			for more := true; more; more = !over.Load() {
				calls, err := step()
				if err != nil {
					return err
				}
				sum += calls
			}
			total.Add(int64(sum))
			return l.ctx.Err()
		})
	}
	err = group.Wait()
	return float64(total.Load()) / time.Since(start).Seconds(), err
}

// medianTime repeats a slow job for the lab's span. The job reports the time that counts.
func (l *lab) medianTime(job func() (time.Duration, error)) (float64, error) {
	var samples []float64
	_, err := l.repeat([]step{func() (int, error) {
		elapsed, err := job()
		samples = append(samples, elapsed.Seconds())
		return 1, err
	}}, l.span)
	return quantile(samples, 0.5), err
}

// paced starts the calls at even intervals, whether or not earlier ones have ended, and gives their times in seconds.
func paced(calls int, interval time.Duration, call func() error) ([]float64, error) {
	var group errgroup.Group
	times := make([]float64, calls)
	first := time.Now()
	for i := range times {
		time.Sleep(time.Until(first.Add(time.Duration(i) * interval)))
		group.Go(func() error {
			start := time.Now()
			err := call()
			times[i] = time.Since(start).Seconds()
			return err
		})
	}
	return times, group.Wait()
}

func quantile(samples []float64, q float64) float64 {
	if len(samples) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(samples))[min(int(q*float64(len(samples))), len(samples)-1)]
}
