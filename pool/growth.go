package pool

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/denopool/denopool/supervisor"
)

const (
	// turn is how long a busy worker serves its lane before one that has none may take its place.
	turn = 50 * time.Millisecond
	// spareAfter is how long a worker must be idle before a lane that has its share may take its place.
	spareAfter = 100 * time.Millisecond

	minBackoff = 100 * time.Millisecond
	maxBackoff = 5 * time.Second
)

// mayStart limits starts to what the cores can do at once, so that the first
// workers come soon and the choice of the next ones is made late.
func (p *Pool) mayStart(now supervisor.Instant) bool {
	return p.starting < max(2, p.cores) && now >= p.retryAt && !p.closed
}

// grow starts workers for the waiting lanes in turn: in free slots, or else in
// those of idle workers that give way.
func (p *Pool) grow(now supervisor.Instant) {
	for i := 0; i < len(p.waiting) && p.mayStart(now); {
		l := p.waiting[i]
		if !l.isWaiting() {
			l.listed = false
			p.waiting = slices.Delete(p.waiting, i, i+1)
		} else if !p.wantsWorker(l, now) || !p.addWorker(l, now) {
			i++
		}
	}
}

func (p *Pool) addWorker(l *lane, now supervisor.Instant) bool {
	if p.hasSlotFor(l) {
		p.launch(l, nil)
		return true
	}
	if p.idle == 0 {
		return false
	}
	var victim *worker
	for _, w := range p.workers {
		if w.checkout == nil && (victim == nil || w.lessNeededThan(victim)) && p.owes(w, l, now) {
			victim = w
		}
	}
	if victim != nil {
		p.checkOutIdle(victim)
		p.retire(victim, causeEvicted, l)
	}
	return victim != nil
}

func (w *worker) lessNeededThan(other *worker) bool {
	mine, theirs := w.lane.tenant, other.lane.tenant
	return cmp.Or(
		cmp.Compare(mine.demand/max(1, mine.slots), theirs.demand/max(1, theirs.slots)),
		cmp.Compare(w.idleSince, other.idleSince),
	) < 0
}

func (p *Pool) hasSlotFor(l *lane) bool {
	return !l.shared() || p.slots < p.config.MaxSize && l.tenant.slots < p.tenantLimit()
}

// owes reports whether w should end so that another lane can have its slot.
func (p *Pool) owes(w *worker, to *lane, now supervisor.Instant) bool {
	from := w.lane
	if from == to || from.key.reservation != nil {
		return false
	}
	has, wants := from.slots(), to.slots()
	if from.tenant != to.tenant {
		if has, wants = from.tenant.slots, to.tenant.slots; wants >= p.tenantLimit() {
			return false
		}
	}
	switch idle := w.checkout == nil; {
	case has > wants+1:
		return true
	case to.slots() == 0:
		return idle || w.doom != "" || now.Sub(w.startedAt) > turn
	default:
		return idle && now.Sub(w.idleSince) > spareAfter
	}
}

// claimant returns the lane that w's slot is due to, if there is one.
func (p *Pool) claimant(w *worker, now supervisor.Instant) *lane {
	for _, l := range p.waiting {
		if !p.hasSlotFor(l) && p.wantsWorker(l, now) && p.owes(w, l, now) {
			return l
		}
	}
	return nil
}

func (p *Pool) countSlot(l *lane, change int) {
	if l.shared() {
		p.slots += change
		l.tenant.slots += change
	} else {
		p.dedicated += change
	}
}

// launch takes a slot for l and starts a worker in it, in place of predecessor if that is given.
func (p *Pool) launch(l *lane, predecessor *worker) {
	p.countSlot(l, +1)
	l.starting++
	p.starting++
	if i := slices.Index(p.waiting, l); i >= 0 {
		p.waiting = append(slices.Delete(p.waiting, i, i+1), l)
	}

	var successor <-chan started
	if predecessor != nil && predecessor.lane == l {
		successor, predecessor.successor = predecessor.successor, nil
	}
	select {
	case ready := <-successor:
		p.enlist(l, ready)
		return
	default:
	}
	p.background.Go(func() {
		var next started
		if successor != nil {
			next = <-successor
		} else {
			if predecessor != nil {
				<-predecessor.process.Exited() // MaxSize bounds processes, dying ones too.
			}
			next = p.startWorker(l)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.enlist(l, next)
		p.dispatch(l, supervisor.Now())
	})
}

// started is the outcome of starting a worker.
type started struct {
	worker *worker
	err    error
}

func (p *Pool) startWorker(l *lane) started {
	process, err := supervisor.Start(p.ctx, supervisor.Options{
		Deno:            p.config.Deno,
		Network:         l.network.policy,
		RootCAs:         p.config.RootCAs,
		MemoryLimit:     p.config.MemoryLimit,
		Values:          p.limits,
		MaxConsoleBytes: p.config.MaxConsoleBytes,
		HostFuncs:       slices.Collect(maps.Keys(p.hostFuncs)),
	})
	if err != nil {
		if p.ctx.Err() == nil {
			p.log.Error("a worker did not start", "error", err)
		}
		return started{err: err}
	}
	w := newWorker(p, l, process)
	p.log.Debug("worker started", "worker", w.id, "pid", process.PID, "tenant", l.tenant.name)
	p.background.Go(w.watch)
	return started{worker: w}
}

// enlist makes a started worker idle in its lane, or gives up its slot.
func (p *Pool) enlist(l *lane, next started) {
	defer p.announceChange()
	l.starting--
	p.starting--
	w, now := next.worker, supervisor.Now()
	if w == nil || l.closed {
		p.countSlot(l, -1)
		if w != nil {
			go w.close()
		} else if !p.closed {
			p.backOff(next.err, now)
		}
		return
	}
	p.startError, p.backoff, p.retryAt, p.denoVersion = nil, 0, 0, w.process.Version
	// It cannot fail: the constructor only hands w over.
	_ = l.workers.CreateResource(context.WithValue(context.Background(), startedWorker{}, w))
	p.workers[w.id] = w
	w.startedAt, w.idleSince = now, now
	l.size++
	l.idle++
	p.idle++
	if r := l.key.reservation; r != nil {
		r.pending = false
	} else {
		p.warm = l
	}
}

// backOff pauses starts, and fails the calls that have no worker to wait for.
func (p *Pool) backOff(err error, now supervisor.Instant) {
	p.restarts[causeStartFailed]++
	p.backoff = min(max(2*p.backoff, minBackoff), maxBackoff)
	p.startError, p.retryAt = err, now.Add(p.backoff)
	for _, l := range p.waiting {
		if l.slots() == 0 {
			p.refuseWaiting(l, func() *RuntimeError { return wrap(KindRuntime, err) })
		}
	}
}

// warmSize is how many shared workers to keep. A pool that has only ever worked
// through dedicated ones, as a server of rules does, saves the memory of others.
func (p *Pool) warmSize() int {
	if p.calledShared {
		return p.config.MinSize
	}
	return p.config.MinSize - p.dedicated
}

func (p *Pool) keepWarm() {
	for p.slots < p.warmSize() && supervisor.Now() >= p.retryAt && !p.closed {
		p.warm = p.laneFor(p.warm.tenant.name, p.warm.network)
		if !p.hasSlotFor(p.warm) {
			return
		}
		p.launch(p.warm, nil)
	}
}
