package sql

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/denopool/denopool/internal/sql/window"
)

// maxWindowBytes bounds the rows that a window holds, and likewise those that
// wait for the watermark.
const maxWindowBytes = 256 << 20

// Engine runs one plan. It is not safe for concurrent use. Once a method has
// returned an error the engine is spent: make another from a checkpoint.
type Engine struct {
	*program
	emit     func(Output)
	decoder  *decoder
	maxBytes int

	sorter *window.Sorter[*row] // in event time only
	open   *window.Window[*row] // nil without a window
	groups *groups
	clock  int64

	through   uint64
	late      uint64
	replaying *Checkpoint

	// arrivals are the rows, in time order, that have yet to be evaluated.
	arrivals []*row
	// ticks[i] is the time that has been reached once arrivals[i] is taken.
	ticks   []int64
	results []result
	weight  int
}

const noTick = math.MinInt64

// NewEngine starts the plan from a checkpoint of the same statement. Outputs go
// to emit, in order, from inside Push, Advance and Flush. The caller may be nil
// if the plan has no call sites.
func (p *Plan) NewEngine(from Checkpoint, caller Caller, emit func(Output)) *Engine {
	compiled, err := compile(p, func(name string) (aggregate, found bool) {
		aggregate, found = p.scripts[name]
		return aggregate, found
	})
	compiled.caller, compiled.fatal = caller, err
	e := &Engine{program: compiled, emit: emit, decoder: newDecoder(compiled), maxBytes: maxWindowBytes}
	if p.options.EventTime {
		e.sorter = window.NewSorter[*row](p.options.LateTolerance.Milliseconds())
	}
	if e.window != nil {
		e.groups = newGroups(&e.entering, e.perRow || e.firing != nil || e.window.Overlaps())
		e.open = window.New(*e.window, from.Window, contents{e.groups, e})
		e.open.SkipEmpty = !e.sendsEmptyWindows()
	}
	e.resume(from)
	return e
}

func (e *Engine) sendsEmptyWindows() bool {
	g := &e.entering
	if e.firing != nil {
		g = e.firing
	}
	return !e.perRow && g.keys == nil && g.where == nil
}

// Push runs the messages, in order. Their arrival times move the clock.
func (e *Engine) Push(ctx context.Context, messages []Message) error {
	e.ctx = ctx
	var rows []*row
	for i := 0; i < len(messages) && e.fatal == nil; i++ {
		m := &messages[i]
		if m.Seq > e.through {
			e.endReplay()
			e.through = m.Seq
		}
		rows = e.decoder.decode(rows[:0], m)
		for _, r := range rows {
			e.admit(r)
		}
		if m.Seq == e.through {
			e.endReplay()
		}
	}
	e.takeArrivals()
	e.finish()
	return e.fatal
}

// Advance moves the clock, and fires the processing-time windows that are due.
// Push every message that arrived before now first.
func (e *Engine) Advance(ctx context.Context, now time.Time) error {
	if e.open == nil || e.options.EventTime {
		return e.fatal
	}
	e.ctx = ctx
	e.endReplay()
	e.clock = max(e.clock, now.UnixMilli())
	e.tick(e.clock)
	e.open.SkipEmpty = !e.sendsEmptyWindows()
	e.finish()
	return e.fatal
}

// Deadline is when Advance is next needed, if ever.
func (e *Engine) Deadline() (time.Time, bool) {
	if e.open == nil || e.options.EventTime {
		return time.Time{}, false
	}
	due, needed := e.open.Deadline()
	return time.UnixMilli(due), needed
}

// Flush closes the open windows early and lets go of every message. The engine
// can go on afterwards.
func (e *Engine) Flush(ctx context.Context) error {
	e.ctx = ctx
	e.endReplay()
	if e.sorter != nil {
		e.release(e.sorter.Newest())
		e.takeArrivals()
	}
	if e.open != nil {
		e.open.Flush()
	}
	e.finish()
	return e.fatal
}

// Late counts the rows dropped for being older than the watermark.
func (e *Engine) Late() uint64 { return e.late }

// admit puts a decoded row in time order.
func (e *Engine) admit(r *row) {
	switch {
	case r.err != nil:
		e.arrive(r, noTick)
	case e.sorter == nil:
		e.clock = max(e.clock, r.Time)
		r.Time = e.clock
		e.arrive(r, e.clock)
	case !e.sorter.Add(r.item()):
		if e.replaying == nil {
			e.late++
		}
	case e.sorter.Bytes() > e.maxBytes:
		e.notices = append(e.notices, fmt.Errorf("the rows within lateTolerance passed %d MiB, so the watermark was moved up to the newest", e.maxBytes>>20))
		e.release(e.sorter.Newest())
	default:
		e.release(e.sorter.Watermark())
	}
}

// release moves the watermark, and takes the rows that it has reached.
func (e *Engine) release(watermark int64) {
	e.sorter.Raise(watermark)
	for item, ok := e.sorter.Next(); ok; item, ok = e.sorter.Next() {
		e.arrive(item.Row, noTick)
	}
	if e.open != nil {
		// The time comes on a row that nothing will evaluate.
		e.arrive(timeOnly, e.sorter.Watermark())
	}
}

var timeOnly = &row{rejected: true}

func (e *Engine) arrive(r *row, tick int64) {
	if e.replaying != nil && (r == timeOnly || !e.wasHeld(r)) {
		return
	}
	e.arrivals, e.ticks = append(e.arrivals, r), append(e.ticks, tick)
	if len(e.arrivals) >= e.batch {
		e.takeArrivals()
	}
}

// takeArrivals evaluates what comes before the window, for all the rows that
// have arrived at once, and then hands them on one by one.
func (e *Engine) takeArrivals() {
	live := survivors(make([]*row, 0, len(e.arrivals)), e.arrivals)
	e.compute(live, e.analytics)
	for _, filter := range e.filters {
		e.reject(live, filter)
		live = survivors(live[:0], live)
	}
	e.compute(live, e.trigger)
	live = survivors(live[:0], live)
	e.classify(&e.entering, live)

	for i, r := range e.arrivals {
		taken := len(live) > 0 && live[0] == r
		switch {
		case taken && e.open == nil:
			e.queue(result{rows: live[:1:1], seq: r.Seq}, 1)
		case taken:
			e.add(r)
		case r.err != nil && e.replaying == nil:
			e.queue(result{err: r.err, seq: r.Seq}, 1)
		}
		if taken {
			live = live[1:]
		}
		if e.open != nil && e.ticks[i] != noTick && e.replaying == nil {
			e.tick(e.ticks[i])
		}
	}
	clear(e.arrivals)
	e.arrivals, e.ticks = e.arrivals[:0], e.ticks[:0]
}

func (e *Engine) add(r *row) {
	item := r.item()
	item.Triggers = e.trigger == nil || r.slots[e.trigger[0].slot] == true
	if e.replaying != nil {
		e.open.Restore(item)
		return
	}
	e.open.Add(item)
	if max(e.open.Bytes(), e.groups.bytes) > e.maxBytes {
		e.notify(fmt.Errorf("the window passed %d MiB and was closed early: its later rows start a new one", e.maxBytes>>20))
		e.open.Flush()
	}
}

func (e *Engine) tick(now int64) {
	if !e.options.EventTime {
		e.open.Start(now)
	}
	e.open.Advance(now)
}
