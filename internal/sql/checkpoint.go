package sql

import "github.com/denopool/denopool/internal/sql/window"

// Checkpoint is what a new Engine needs, beside the messages from From on, to
// carry on where another stopped. It is small and can be stored as JSON. The
// zero value is a fresh start. It holds no memory of scripts or of analytic
// functions: those start afresh.
type Checkpoint struct {
	// From is the oldest message still needed: one in an open window, or else
	// Through+1.
	From uint64 `json:"from"`
	// Through is the last message that was pushed. Messages up to it only
	// refill the open windows, and give no output.
	Through uint64 `json:"through"`
	// Time is the clock, or in event time the watermark.
	Time   int64        `json:"time,omitempty"`
	Window window.State `json:"window,omitzero"`
}

// Checkpoint describes the engine after the outputs emitted so far. It is cheap.
func (e *Engine) Checkpoint() Checkpoint {
	if e.replaying != nil {
		return *e.replaying
	}
	c := Checkpoint{From: e.through + 1, Through: e.through}
	if e.open != nil && !e.implicit {
		c.From, c.Time, c.Window = min(c.From, e.open.OldestSeq()), e.clock, e.open.State()
	}
	if e.sorter != nil {
		c.From, c.Time = min(c.From, e.sorter.OldestSeq()), e.sorter.Watermark()
	}
	return c
}

func (e *Engine) resume(from Checkpoint) {
	e.through = from.Through
	if from.Through > 0 {
		e.replaying, e.clock = &from, from.Window.Oldest.Time
		if from.From > from.Through {
			e.endReplay()
		}
	}
	if e.open != nil && from.Window.Started && !e.options.EventTime {
		// Windows that passed while the rule was stopped were not seen to be empty.
		e.open.SkipEmpty = true
	}
}

// wasHeld reports whether a replayed row was in the open window. A window holds
// an unbroken run of the rows in time order, so its oldest row tells.
func (e *Engine) wasHeld(r *row) bool {
	oldest := e.replaying.Window.Oldest
	return r.err == nil && oldest.Seq > 0 && !r.Before(oldest)
}

func (e *Engine) endReplay() {
	if e.replaying == nil {
		return
	}
	if e.clock = max(e.clock, e.replaying.Time); e.sorter != nil {
		e.release(e.replaying.Time)
	}
	e.takeArrivals()
	e.replaying = nil
}
