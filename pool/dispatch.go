package pool

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/denopool/denopool/supervisor"
)

// A run is sized to end well before its start-by time.
const (
	maxRunCalls = 256
	maxRunBytes = 48 << 10 // fits a pipe, so writing it does not wait for the worker
	maxRunCost  = 2 * time.Millisecond
)

// dispatch gives a lane's calls to its idle workers, and finds more workers if they are too few.
func (p *Pool) dispatch(l *lane, now supervisor.Instant) {
	p.feed(l, now)
	p.grow(now)
}

func (p *Pool) feed(l *lane, now supervisor.Instant) {
	for w := p.checkOut(l, now); w != nil; w = p.checkOut(l, now) {
		go w.topUpAndDrive()
	}
}

func (p *Pool) dispatchAll() {
	now := supervisor.Now()
	for _, l := range p.waiting {
		p.feed(l, now)
	}
	p.grow(now)
}

// checkOut returns an idle worker of l with a run to drive, or nil.
func (p *Pool) checkOut(l *lane, now supervisor.Instant) *worker {
	if l.idle == 0 || p.nextRotation(l, now) == nil {
		return nil
	}
	checkout, err := l.workers.TryAcquire(context.Background())
	if err != nil {
		return nil // The lane has an idle worker and its pool is never closed.
	}
	w := checkout.Value()
	w.checkout = checkout
	p.countIdle(w, -1)
	if !p.plan(w, now) {
		p.checkIn(w, now)
		return nil
	}
	return w
}

func (p *Pool) checkIn(w *worker, now supervisor.Instant) {
	w.checkout.Release()
	w.checkout, w.idleSince = nil, now
	p.countIdle(w, +1)
}

func (p *Pool) countIdle(w *worker, change int) {
	w.lane.idle += change
	p.idle += change
	p.busy.Add(int32(-change))
}

// plan gives a checked-out worker its next run, if its lane has calls that may start.
func (p *Pool) plan(w *worker, now supervisor.Instant) bool {
	l, run := w.lane, &w.run
	*run = runState{calls: run.calls[:0]}
	var from *rotation
	for len(run.calls) == 0 {
		if from = p.nextRotation(l, now); from == nil {
			return false
		}
		p.take(w, from)
	}
	l.slowsTurn = from == &l.quick

	first := run.calls[0]
	run.loading = first.trial != nil || !w.loaded[first.target.module]
	run.quick = len(run.calls) > 1 || first.target.quick() && first.trial == nil
	if run.quick {
		l.quickRuns++
	} else {
		l.slowRuns++
	}
	w.plannedAt, w.running = now, first.target
	if p.config.MaxExecutions > 0 {
		p.prepareSuccessor(w, first.target.module)
	}
	return true
}

// take moves calls from the queues of a rotation to w's run: one of any kind,
// and behind a quick one as many more quick ones as fit.
func (p *Pool) take(w *worker, from *rotation) {
	run := &w.run
	most := min(maxRunCalls, w.memory.allowance, p.executionsLeft(w))
	if !supervisor.ExactDeadlines {
		most = 1
	}
	for q := from.current; q != nil && len(run.calls) < most; q = from.current {
		c := q.first
		aheadOK, cost, bytes := w.mayShareRun(c), run.cost+c.target.cost(), run.bytes+len(c.args)
		if len(run.calls) > 0 && (!aheadOK || cost > maxRunCost || bytes > maxRunBytes) {
			return
		}
		p.dequeue(c)
		if q.length > 0 {
			q.takeTurn()
		}
		if c.ctx.Err() != nil {
			go c.refuse(canceled(c.ctx))
			continue
		}
		if run.calls, run.cost, run.bytes = append(run.calls, c), cost, bytes; !aheadOK {
			return
		}
	}
}

func (w *worker) mayShareRun(c *call) bool {
	return c.target.cost() > 0 && c.target.quick() && c.trial == nil && w.loaded[c.target.module]
}

// topUpAndDrive is drive for a new goroutine. The calls that came while it was starting join its run.
func (w *worker) topUpAndDrive() {
	w.pool.mu.Lock()
	if w.doom == "" && w.run.quick && w.mayShareRun(w.run.calls[0]) {
		w.pool.take(w, &w.lane.quick)
	}
	w.pool.mu.Unlock()
	w.drive(false)
}

// giveBack returns calls that a worker will never start to the front of their queues.
func (p *Pool) giveBack(calls []*call) {
	replaced := false
	for _, c := range slices.Backward(calls) {
		replaced = replaced || c.target.module.retired.Load()
		p.admit(c, atFront)
	}
	if replaced {
		p.dispatchAll() // The new code may belong to another lane.
	}
}

// release ends a worker's run, and reports whether it has been given another.
func (p *Pool) release(w *worker) bool {
	l, r, now := w.lane, &w.run, supervisor.Now()
	defer p.announceChange()
	if r.quick {
		l.quickRuns--
	} else {
		l.slowRuns--
	}
	p.giveBack(r.calls[r.next:])
	clear(r.calls)

	if w.doom = cmp.Or(r.doom, w.doom); w.doom == "" && p.executionsLeft(w) <= 0 {
		w.doom = causeMaxExecutions
	}
	if w.doom != "" {
		p.replace(w, now)
		return false
	}
	if l.hasCalls() && p.giveWay(w, now) {
		p.feed(l, now)
		return false
	}
	more := p.plan(w, now)
	if !more {
		p.checkIn(w, now)
	}
	if len(p.waiting) > 0 {
		p.dispatch(l, now)
	}
	return more
}

// giveWay retires a worker that has more to do, if it is another lane's turn or its tenant holds too many.
func (p *Pool) giveWay(w *worker, now supervisor.Instant) bool {
	var heir *lane
	if len(p.waiting) > 1 {
		if p.grow(now); p.mayStart(now) {
			heir = p.claimant(w, now)
		}
	}
	if heir == nil && !p.overShare(w.lane) {
		return false
	}
	p.retire(w, causeEvicted, heir)
	return true
}
