package pool

import (
	"context"
	"math"
	"slices"

	"github.com/denopool/denopool/supervisor"
)

// Why a worker ends: the keys of Stats.Restarts.
const (
	causeTimeout       = "timeout"
	causeCanceled      = "canceled"
	causeMemory        = "memory"
	causeNearMemory    = "near_memory_limit"
	causeCrashed       = "crashed"
	causeError         = "error"
	causeLeftovers     = "leftover_work"
	causeMaxExecutions = "max_executions"
	causeRecycled      = "recycled"
	causeEvicted       = "evicted"
	causeStartFailed   = "start_failed"
	// These two are no restarts.
	causeIdle   = "idle"
	causeClosed = "closed"
)

// Recycle replaces the workers with the given ids, or all of them if none is
// given. A busy worker finishes its calls first, so none fails.
func (p *Pool) Recycle(ids ...int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var chosen []*worker
	for _, id := range ids {
		if p.workers[id] == nil {
			return failf(KindValue, "there is no worker %d", id)
		}
	}
	for id, w := range p.workers {
		if len(ids) == 0 || slices.Contains(ids, id) {
			chosen = append(chosen, w)
		}
	}
	for _, w := range chosen {
		p.dismiss(w, causeRecycled)
	}
	return nil
}

// dismiss ends a worker: now if it is idle, and otherwise after its run.
func (p *Pool) dismiss(w *worker, cause string) {
	if w.doom == "" {
		w.doom = cause
	}
	if w.checkout == nil {
		p.checkOutIdle(w)
		p.replace(w, supervisor.Now())
	}
}

// replace retires a doomed worker, and passes its slot to the lane that it is due to.
func (p *Pool) replace(w *worker, now supervisor.Instant) {
	l := w.lane
	heir := p.claimant(w, now)
	if heir == nil && !l.closed && !p.overShare(l) && w.doom != causeIdle {
		heir = l
	}
	if p.closed || now < p.retryAt {
		heir = nil
	}
	p.retire(w, w.doom, heir)
	if l.slots() == 0 && now < p.retryAt {
		p.refuseWaiting(l, func() *RuntimeError { return wrap(KindRuntime, p.startError) })
	}
	p.dispatch(l, now)
}

// retire kills a checked-out worker, and starts one for heir if that is given.
func (p *Pool) retire(w *worker, cause string, heir *lane) {
	l := w.lane
	w.doom = cause
	if cause != causeIdle && cause != causeClosed {
		p.restarts[cause]++
		if r := l.key.reservation; r != nil {
			r.restarts++
		}
	}
	delete(p.workers, w.id)
	l.size--
	p.busy.Add(-1)
	p.countSlot(l, -1)
	if heir != nil {
		p.launch(heir, w)
	}
	w.checkout.Destroy()
}

// destroy is puddle's destructor.
func destroy(w *worker) {
	w.close()
	if w.successor != nil {
		if unused := <-w.successor; unused.worker != nil {
			unused.worker.close()
		}
	}
}

// checkOutIdle checks out one idle worker in particular.
func (p *Pool) checkOutIdle(w *worker) {
	for _, checkout := range slices.Backward(w.lane.workers.AcquireAllIdle()) {
		if checkout.Value() == w {
			w.checkout = checkout
		} else {
			checkout.ReleaseUnused()
		}
	}
	p.countIdle(w, -1)
}

// executionsLeft is how many more calls w may run. A reserved worker's state is not thrown away by count.
func (p *Pool) executionsLeft(w *worker) int {
	if p.config.MaxExecutions == 0 || w.lane.key.reservation != nil {
		return math.MaxInt
	}
	return p.config.MaxExecutions - int(w.executions.Load())
}

// prepareSuccessor starts w's replacement ahead of time, with m loaded, so
// that no call waits when w has run its last. It runs no call before then.
func (p *Pool) prepareSuccessor(w *worker, m *module) {
	const longestLead = 50_000 // calls; more than the quickest get through during a start
	if w.successor != nil || p.closed || p.executionsLeft(w) > min(p.config.MaxExecutions/2+1, longestLead) {
		return
	}
	successor := make(chan started, 1)
	w.successor = successor
	p.background.Go(func() {
		next := p.startWorker(w.lane)
		if next.worker != nil && !next.worker.preload(m) {
			next.worker.close()
			next = p.startWorker(w.lane)
		}
		successor <- next
	})
}

// preload loads a module into a worker that is not in the pool yet, and reports whether it is still fit.
func (w *worker) preload(m *module) bool {
	c := newCall(context.Background(), Func{pool: w.pool, module: m.Name})
	c.trial, c.target = m, &target{module: m}
	w.run = runState{calls: []*call{c}, loading: true}
	w.send()
	w.receiveBesideHost()
	return w.run.doom == ""
}
