package window

import "math"

// multipleAfter gives the first multiple of step that is greater than t.
func multipleAfter(t, step int64) int64 {
	return t - (t%step+step)%step + step
}

func (w *Window[Row]) fireCount() {
	w.state.Pending = 0
	for int64(len(w.items)) > w.Length {
		w.dropOldest()
	}
	w.enter(math.MaxInt64)
	w.listener.Fire(w.state.Oldest.Time, w.state.Newest)
	if !w.Overlaps() {
		w.clear()
	}
	for int64(len(w.items)) > w.Length-w.Step {
		w.dropOldest()
	}
}

func (w *Window[Row]) advanceFixed(now int64) {
	for w.state.Started && w.state.Edge <= now {
		if run := (now-w.state.Edge)/w.Step + 1; w.held == 0 && (w.SkipEmpty || run > MaxEmptyRun) {
			if !w.SkipEmpty {
				w.listener.Skip(run)
			}
			w.state.Edge = multipleAfter(now, w.Step)
			return
		}
		w.fireFixed()
	}
}

func (w *Window[Row]) fireFixed() {
	end := w.state.Edge
	w.state.Edge += w.Step
	// A hop longer than the length leaves rows that are in no window.
	w.dropBefore(end - w.Length)
	w.enter(end - 1)
	w.listener.Fire(end-w.Length, end)
	if !w.Overlaps() {
		w.clear()
	}
	w.dropBefore(w.state.Edge - w.Length)
}

func (w *Window[Row]) firstPending() *Item[Row] {
	// Fewer rows may have come back after a restart, if FILTER has state.
	w.state.Pending = min(w.state.Pending, len(w.items))
	return &w.items[len(w.items)-w.state.Pending]
}

func (w *Window[Row]) advanceSliding(now int64) {
	for w.held > 0 && w.state.Pending > 0 {
		trigger := *w.firstPending()
		start, end := trigger.Time-w.Length, trigger.Time+w.Step
		w.dropBefore(start)
		if end > now {
			return
		}
		w.state.Pending--
		if trigger.Triggers {
			// With a delay, as with the other timed windows, the end is left out.
			w.enter(max(trigger.Time, end-1))
			w.listener.Fire(start, end)
		}
	}
	w.state.Pending = 0
	w.dropBefore(now - w.Length)
}

// sessionCut is the first multiple of the length at which the session is that long.
func (w *Window[Row]) sessionCut() int64 {
	return multipleAfter(w.state.Oldest.Time+w.Length-1, w.Length)
}

func (w *Window[Row]) advanceSession(now int64) {
	quiet := w.state.Newest + w.Step
	if cut := w.sessionCut(); w.held > 0 && cut <= min(now, quiet) {
		w.listener.Fire(w.state.Edge, cut)
		w.clear()
		// If rows keep coming, the next part starts where this one was cut.
		w.state.Edge = cut
	}
	if now > quiet {
		if w.held > 0 {
			w.listener.Fire(w.state.Edge, quiet)
			w.clear()
		}
		w.state.Started = false
	}
}
