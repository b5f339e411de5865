package pool

import (
	"time"

	"github.com/denopool/denopool/supervisor"
)

const (
	// A lone caller polls for the answer of a call that takes up to maxSpinCost, and so gets
	// it without being woken. It gives up when the answer is late by spinLimit.
	maxSpinCost = 100 * time.Microsecond
	spinLimit   = 50 * time.Microsecond

	// A doze shorter than minDoze holds callers up for more than it saves.
	minDoze = 300 * time.Microsecond
	maxDoze = 600 * time.Microsecond
	// Slower calls answer too seldom for a doze to gather several.
	maxDozeCost = maxDoze / 3
	// A stream's items gather for streamDoze, while more than streamDozeCredit of them may still come unasked.
	streamDoze       = 50 * time.Microsecond
	streamDozeCredit = 32
	// A worker whose scripts have lately asked the host something would wait out each doze.
	noDozeAfterRequest = time.Second
)

// patience is how the driver waits for the next frame.
func (w *worker) patience(onCaller bool) supervisor.Patience {
	return supervisor.Patience{Spin: w.spin(onCaller), Doze: w.doze()}
}

// spin is worth it only when an answer is near, and a core is free for the worker.
func (w *worker) spin(onCaller bool) time.Duration {
	r := &w.run
	if r.sent > 1 || w.pool.cores < 2 || w.pool.busy.Load() > 1 {
		return 0
	}
	if r.current.conversing {
		return spinLimit
	}
	if onCaller && r.quick && r.cost < maxSpinCost {
		return r.cost + spinLimit
	}
	return 0
}

// doze is worth it while the worker has much to get on with. It ends well before the run should.
func (w *worker) doze() time.Duration {
	r := &w.run
	left := len(r.calls) - r.next
	switch {
	case w.heardAt < w.noDozeUntil:
	case r.current.credit > streamDozeCredit:
		return streamDoze
	case left > 1 && r.cost < maxDozeCost*time.Duration(r.sent):
		if doze := r.cost * time.Duration(left) / time.Duration(r.sent) * 3 / 5; doze >= minDoze {
			return min(doze, maxDoze)
		}
	}
	return 0
}

func (w *worker) noteRequest() { w.noDozeUntil = w.heardAt.Add(noDozeAfterRequest) }
