package pool

import (
	"cmp"
	"maps"

	"github.com/denopool/denopool/supervisor"
)

// Names and networks may come from requests, so what a module remembers of them is bounded.
const (
	maxNameLength = 1024
	maxTargets    = 1024
)

// submit queues a call, or fails it.
func (p *Pool) submit(c *call) {
	if w, _ := p.offer(c, false); w != nil {
		go w.topUpAndDrive()
	}
}

// submitIfRoom is submit, except that it leaves the call alone if the queue is full.
func (p *Pool) submitIfRoom(c *call) bool {
	w, taken := p.offer(c, true)
	if w != nil {
		go w.topUpAndDrive()
	}
	return taken
}

// submitAndDrive is submit for a caller that will wait anyway. If a worker is
// free, this goroutine talks to it, which saves two hand-overs.
func (p *Pool) submitAndDrive(c *call) {
	if w, _ := p.offer(c, false); w != nil {
		if w.run.isQuickAndOnly(c) {
			w.drive(true)
		} else {
			go w.topUpAndDrive()
		}
	}
}

// offer queues a call, and returns the worker to drive if that began a run.
func (p *Pool) offer(c *call, onlyIfRoom bool) (w *worker, taken bool) {
	now := supervisor.Now()
	c.queuedAt = now
	if c.err == nil && c.ctx.Err() != nil {
		c.err = canceled(c.ctx)
	}
	err := c.err

	p.mu.Lock()
	if err == nil && p.draining {
		err = errClosed()
	}
	if err == nil {
		err = p.route(c)
	}
	if err == nil {
		err = p.checkRoom(c, now)
	}
	if err == nil {
		l := c.target.lane
		l.tenant.demand++
		p.calledShared = p.calledShared || c.trial == nil && l.shared()
		p.enqueue(c, atBack)
		if c.target.cost() > 0 && c.target.quick() && l.slowRuns > 0 && (l.slow.calls > 0 || l.slowRuns >= p.tenantLimit()) {
			l.quickHeldUpAt = now
		}
		if w = p.checkOut(l, now); l.hasCalls() {
			p.dispatch(l, now)
		}
	}
	p.mu.Unlock()

	if err != nil {
		if onlyIfRoom && err.Kind == KindOverloaded {
			return nil, false
		}
		c.refuse(err)
	}
	return w, true
}

func (p *Pool) checkRoom(c *call, now supervisor.Instant) *RuntimeError {
	l := c.target.lane
	if l.slots() == 0 && now < p.retryAt {
		return wrap(KindRuntime, p.startError)
	}
	// A reservation waits only for its own worker, and a full queue must not hold up a fix.
	if l.key.reservation == nil && c.trial == nil && l.tenant.queued >= p.config.MaxQueue {
		return failf(KindOverloaded, "the queue is full: %d calls are waiting for a worker", l.tenant.queued)
	}
	return nil
}

// admit queues a call again that was accepted before.
func (p *Pool) admit(c *call, at position) {
	if err := p.route(c); err != nil {
		go c.refuse(err)
		return
	}
	p.enqueue(c, at)
}

// route finds the function that a call's names mean now, and its lane.
func (p *Pool) route(c *call) *RuntimeError {
	fn, r := &c.fn, c.fn.reservation
	switch {
	case p.closed:
		return errClosed()
	case r != nil && r.lane.closed:
		return errReleased()
	case len(fn.name) > maxNameLength:
		return failf(KindNoFunction, "a function's name may have at most %d bytes", maxNameLength)
	}
	m := c.trial
	if m == nil && r != nil {
		m = r.moduleNamed(fn.module)
	} else if m == nil {
		m = p.modules[fn.module]
	}
	if m == nil {
		return p.noModule(fn.module)
	}
	network := *cmp.Or(fn.network, &m.network)
	if err := network.Err(); err != nil {
		return wrap(KindValue, err)
	}
	if r != nil {
		if err := r.accept(m, fn); err != nil {
			return err
		}
	}

	key := targetKey{fn.name, network.policy.Key()}
	t := m.targets[key]
	if t == nil {
		t = p.newTarget(m, key, network, r)
	}
	if t.lane == nil || t.lane.closed {
		t.lane = p.laneFor(m.Tenant, network)
	}
	c.target = t
	return nil
}

func (p *Pool) newTarget(m *module, key targetKey, network Network, r *Reservation) *target {
	if m.targets == nil {
		p.lastID++
		m.id, m.targets = p.lastID, map[targetKey]*target{}
	}
	if len(m.targets) >= maxTargets {
		maps.DeleteFunc(m.targets, func(_ targetKey, t *target) bool { return r != nil || t.queue.length == 0 })
	}
	p.lastID++
	t := &target{id: p.lastID, key: key, module: m, network: network}
	if r != nil {
		// One queue for all its functions keeps a reservation's calls in order.
		t.lane, t.queue = r.lane, &r.queue
	} else {
		t.queue = new(queue)
	}
	m.targets[key] = t
	return t
}

func (p *Pool) enqueue(c *call, at position) {
	l, q := c.target.lane, c.target.queue
	q.insert(c, at)
	if q.rotation == nil {
		q.lane = l
		q.takeTurn()
	} else {
		q.rotation.calls++
	}
	p.queued++
	if l.key.reservation == nil {
		l.tenant.queued++
	}
	p.list(l)
}

func (p *Pool) list(l *lane) {
	if !l.listed {
		l.listed = true
		p.waiting = append(p.waiting, l)
	}
}

func (p *Pool) dequeue(c *call) {
	q := c.queue
	q.remove(c)
	if q.rotation.calls--; q.length == 0 {
		q.rotation.leave(q)
	}
	p.queued--
	if q.lane.key.reservation == nil {
		q.lane.tenant.queued--
	}
}

// takeTurn puts q last in the rotation that suits its first call.
func (q *queue) takeTurn() {
	if q.rotation != nil {
		q.rotation.leave(q)
	}
	if q.first.target.quick() && q.first.trial == nil {
		q.lane.quick.join(q)
	} else {
		q.lane.slow.join(q)
	}
}

// abandon takes a call whose context has ended off its queue. If a worker has
// it, that worker's driver notices by itself.
func (p *Pool) abandon(c *call) {
	p.mu.Lock()
	waiting := c.queue != nil
	if waiting {
		p.dequeue(c)
		p.announceChange()
	}
	p.mu.Unlock()
	if waiting {
		c.refuse(canceled(c.ctx))
	}
}
