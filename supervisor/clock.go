package supervisor

import "time"

// Instant is a reading of the monotonic clock, cheaper to take and compare than a time.Time.
type Instant int64

var epoch = time.Now()

// Now returns the current instant.
func Now() Instant { return Instant(time.Since(epoch)) }

// Add returns the instant d after i. A duration meant as "forever" does not wrap round.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(min(d, 1<<62)) }

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

func (i Instant) time() time.Time { return epoch.Add(time.Duration(i)) }

func (i Instant) millis() float64 { return float64(i) / float64(time.Millisecond) }

// WorkerClock returns a reading that the worker's own clock has passed by instant i.
func (p *Process) WorkerClock(i Instant) float64 {
	const rounding = 0.05
	return i.millis() + p.clockLead - rounding
}

// SyncClock takes a reading that the worker has just sent. It is late by its
// time in the pipe, so the greatest lead ever seen is the truest, and never too great.
func (p *Process) SyncClock(millis float64) {
	if lead := millis - Now().millis(); lead > p.clockLead {
		p.clockLead = lead
	}
}
