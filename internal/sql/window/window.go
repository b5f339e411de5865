// Package window decides which rows belong to a window and when it fires. It
// knows rows only by their times: a Listener holds and evaluates them.
package window

import "math"

// Kind is a kind of window.
type Kind uint8

// The kinds of window.
const (
	Count Kind = iota
	Tumbling
	Hopping
	Sliding
	Session
)

// MaxEmptyRun is the most empty windows in a row that fire. A longer run, as
// after a jump in the timestamps, is skipped.
const MaxEmptyRun = 10_000

// Spec describes a window. Times are in milliseconds.
type Spec struct {
	Kind Kind
	// Length is a number of rows for Count, and the longest run for Session.
	Length int64
	// Step is the step of Count, the hop of Hopping, the length of Tumbling, the
	// delay of Sliding and the gap of Session.
	Step int64
}

// Overlaps reports whether rows leave one by one, and not all when it fires.
func (s Spec) Overlaps() bool {
	return s.Kind == Hopping || s.Kind == Sliding || (s.Kind == Count && s.Step < s.Length)
}

// Place is where a row stands in the order in which windows take rows.
type Place struct {
	Time int64 `json:"time"`
	// Seq is the row's message, and Index its place in that message.
	Seq   uint64 `json:"seq"`
	Index int    `json:"index"`
}

// Before reports whether p comes earlier than other.
func (p Place) Before(other Place) bool {
	if p.Time != other.Time {
		return p.Time < other.Time
	}
	return p.Seq < other.Seq || (p.Seq == other.Seq && p.Index < other.Index)
}

// Item is a row and what a window needs to know of it.
type Item[Row any] struct {
	Place
	Row   Row
	Bytes int
	// Triggers says whether a sliding window fires for this row.
	Triggers bool
}

// Listener follows the contents of a window.
type Listener[Row any] interface {
	Enter(Row)
	// Leave is given the oldest row, if the window overlaps.
	Leave(Row)
	// Clear removes every row.
	Clear()
	Fire(start, end int64)
	// Skip tells of empty windows that did not fire.
	Skip(count int64)
}

// State is what a window needs, beside its rows, to carry on after a restart.
type State struct {
	Started bool `json:"started,omitempty"`
	// Edge is the end of the next tumbling or hopping window, or a session's start.
	Edge int64 `json:"edge,omitempty"`
	// Pending counts the newest rows, which came after a count window last
	// fired or which a sliding window has yet to fire for.
	Pending int `json:"pending,omitempty"`
	// Oldest is the first row held, if there is one.
	Oldest Place `json:"oldest,omitzero"`
	// Newest is the time of the last row taken.
	Newest int64 `json:"newest,omitempty"`
}

// Window is the open window of one rule. Rows must come in time order.
type Window[Row any] struct {
	Spec
	// SkipEmpty keeps windows without rows from firing.
	SkipEmpty bool

	listener Listener[Row]
	state    State
	held     int
	// items are kept only if the window overlaps. The listener has been given
	// the first of them, as many as entered.
	items   []Item[Row]
	entered int
	bytes   int
	// lowest holds the rising sequence numbers that are, or will become, the
	// least of those held.
	lowest []uint64
}

// New makes a window. Give Restore the rows that the state's window held.
func New[Row any](spec Spec, state State, listener Listener[Row]) *Window[Row] {
	return &Window[Row]{Spec: spec, state: state, listener: listener}
}

// State describes the window as it is now.
func (w *Window[Row]) State() State {
	state := w.state
	if w.held == 0 {
		state.Oldest = Place{}
	}
	return state
}

// OldestSeq is the least sequence number of the rows held.
func (w *Window[Row]) OldestSeq() uint64 {
	if w.held == 0 {
		return math.MaxUint64
	}
	return w.lowest[0]
}

// Bytes is the size of the rows that the window itself keeps.
func (w *Window[Row]) Bytes() int { return w.bytes }

// Restore puts back a row that was held, without firing.
func (w *Window[Row]) Restore(item Item[Row]) {
	if w.held++; w.held == 1 {
		w.state.Oldest = item.Place
	}
	w.state.Newest = item.Time
	for len(w.lowest) > 0 && w.lowest[len(w.lowest)-1] > item.Seq {
		w.lowest = w.lowest[:len(w.lowest)-1]
	}
	if w.Overlaps() || len(w.lowest) == 0 {
		w.lowest = append(w.lowest, item.Seq)
	}
	if w.Overlaps() {
		w.items = append(w.items, item)
		w.bytes += item.Bytes
	} else {
		w.listener.Enter(item.Row)
	}
}

// Add takes the next row, after firing the windows that end before it. A
// sliding window fires only in Advance, once all rows of the same time are in.
func (w *Window[Row]) Add(item Item[Row]) {
	w.Start(item.Time)
	if w.Kind != Sliding {
		w.Advance(item.Time)
	}
	if w.Kind == Session && !w.state.Started {
		w.state.Started, w.state.Edge = true, item.Time
	}
	w.Restore(item)
	if w.Kind == Count || w.Kind == Sliding {
		w.state.Pending++
	}
	if w.Kind == Count && int64(w.state.Pending)%w.Step == 0 && int64(w.held) >= w.Length {
		w.fireCount()
	}
}

// Start opens the first tumbling or hopping window, if no row has yet.
func (w *Window[Row]) Start(now int64) {
	if !w.state.Started && (w.Kind == Tumbling || w.Kind == Hopping) {
		w.state.Started, w.state.Edge = true, multipleAfter(now, w.Step)
	}
}

// Advance fires the windows that are complete at the given time.
func (w *Window[Row]) Advance(now int64) {
	switch w.Kind {
	case Tumbling, Hopping:
		w.advanceFixed(now)
	case Sliding:
		w.advanceSliding(now)
	case Session:
		w.advanceSession(now)
	}
}

// Deadline is the time at which Advance next has something to do.
func (w *Window[Row]) Deadline() (int64, bool) {
	switch {
	case w.Kind == Tumbling || w.Kind == Hopping:
		return w.state.Edge, w.state.Started
	case w.held == 0 || w.Kind == Count:
		return 0, false
	case w.Kind == Session:
		return min(w.sessionCut(), w.state.Newest+w.Step+1), true
	case w.state.Pending > 0:
		return w.firstPending().Time + w.Step, true
	}
	// So that an idle sliding window lets go of its messages.
	return w.state.Newest + w.Length + 1, true
}

// Flush fires every window that holds a row not yet sent, and drops all rows.
func (w *Window[Row]) Flush() {
	switch {
	case w.held == 0:
	case w.Kind == Count:
		if w.state.Pending > 0 {
			w.fireCount()
		}
	case w.Kind == Session:
		w.advanceSession(math.MaxInt64)
	case w.Kind == Sliding:
		w.advanceSliding(w.state.Newest + w.Step)
	default:
		next := w.state.Edge
		for w.held > 0 {
			w.fireFixed()
		}
		w.state.Edge = next
	}
	w.clear()
}

// enter gives the listener the rows up to a time.
func (w *Window[Row]) enter(through int64) {
	for ; w.entered < len(w.items) && w.items[w.entered].Time <= through; w.entered++ {
		w.listener.Enter(w.items[w.entered].Row)
	}
}

func (w *Window[Row]) dropOldest() {
	item := w.items[0]
	if w.entered > 0 {
		w.entered--
		w.listener.Leave(item.Row)
	}
	if w.lowest[0] == item.Seq {
		w.lowest = w.lowest[1:]
	}
	w.items[0] = Item[Row]{}
	w.items = w.items[1:]
	w.bytes -= item.Bytes
	if w.held--; w.held > 0 {
		w.state.Oldest = w.items[0].Place
	}
}

func (w *Window[Row]) dropBefore(start int64) {
	for len(w.items) > 0 && w.items[0].Time < start {
		w.dropOldest()
	}
}

func (w *Window[Row]) clear() {
	w.items, w.lowest = nil, w.lowest[:0]
	w.held, w.entered, w.bytes, w.state.Pending = 0, 0, 0, 0
	w.listener.Clear()
}
