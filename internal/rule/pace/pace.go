// Package pace lets a fast trickle of messages gather into batches.
//
// A stage that takes each message the moment it comes spends most of its time
// waking up and in system calls. Above some thousands of messages a second, a
// pause of one millisecond shares that cost among many. Slower traffic, and a
// sender that waits for each answer, is not held up.
package pace

import "time"

const (
	// Pause is the shortest sleep that Go's timers keep.
	Pause = time.Millisecond
	// A pause pays if it gathers this many messages. The first is tried when as many come within trial.
	worthwhile = 8
	trial      = 2 * Pause
	// Traffic is bursty, so pacing ends only after several pauses in a row have not paid.
	patience = 5
	rest     = 100 * time.Millisecond
)

// Pacer paces one goroutine. The zero value is ready.
type Pacer struct {
	// credit is how many more pauses may fail to pay.
	credit           int
	count            int
	since, restUntil time.Time
}

// CaughtUp is called when there is no more to do, with the messages handled
// since the last call. It reports whether to sleep for Pause.
func (p *Pacer) CaughtUp(messages int, now time.Time) bool {
	p.count += messages
	switch {
	case p.count >= worthwhile:
		if fast := now.Sub(p.since) < trial*time.Duration(p.count)/worthwhile; p.credit > 0 || fast && now.After(p.restUntil) {
			p.credit = patience
		}
	case p.credit > 0:
		p.credit, p.restUntil = p.credit-1, now.Add(rest)
	default:
		return false
	}
	p.count, p.since = 0, now
	return p.credit > 0
}
