package pool

import (
	"context"
	"math"
	"time"

	"github.com/jackc/puddle/v2"

	"github.com/denopool/denopool/supervisor"
)

// tenant is the share of the pool that one trust domain has.
type tenant struct {
	name    string
	modules int
	slots   int
	queued  int
	lanes   int
	demand  int // its calls, with the older ones counting less
}

type laneKey struct {
	tenant, network string
	reservation     *Reservation
}

// lane is the workers that may serve the same calls: those of one tenant under
// one network, or the one of a reservation.
type lane struct {
	key     laneKey
	tenant  *tenant
	network Network
	workers *puddle.Pool[*worker]

	size, starting, idle int
	quickRuns, slowRuns  int

	quick, slow rotation
	slowsTurn   bool
	listed      bool // in Pool.waiting
	// quickHeldUpAt is when a quick call last came while slow ones were competing for the workers.
	quickHeldUpAt supervisor.Instant

	closed bool
}

// startedWorker is the context key that brings a process to puddle's
// constructor. Starting it there would hold up the pool's lock.
type startedWorker struct{}

func (p *Pool) laneFor(tenant string, network Network) *lane {
	return p.laneOf(laneKey{tenant: tenant, network: network.policy.Key()}, network)
}

func (p *Pool) laneOf(key laneKey, network Network) *lane {
	l := p.lanes[key]
	if l == nil {
		l = &lane{key: key, tenant: p.tenantNamed(key.tenant), network: network}
		l.tenant.lanes++
		l.workers, _ = puddle.NewPool(&puddle.Config[*worker]{ // It refuses only a MaxSize below 1.
			Constructor: func(ctx context.Context) (*worker, error) { return ctx.Value(startedWorker{}).(*worker), nil },
			Destructor:  destroy,
			MaxSize:     math.MaxInt32, // The lanes share Config.MaxSize, so the pool counts for them all.
		})
		p.lanes[key] = l
	}
	return l
}

// closeLane fails the lane's calls and ends its workers.
func (p *Pool) closeLane(l *lane, reason func() *RuntimeError) {
	l.closed = true
	delete(p.lanes, l.key)
	p.refuseWaiting(l, reason)
	for _, w := range p.workers {
		if w.lane == l {
			w.closedBy.Store(&reason)
			w.process.Kill()
			p.dismiss(w, causeClosed)
		}
	}
	l.tenant.lanes--
	p.forgetIfUnused(l.tenant)
}

func (p *Pool) refuseWaiting(l *lane, reason func() *RuntimeError) {
	for _, r := range []*rotation{&l.quick, &l.slow} {
		for r.current != nil {
			c := r.current.first
			p.dequeue(c)
			go c.refuse(reason())
		}
	}
}

func (l *lane) slots() int { return l.size + l.starting }

func (l *lane) hasCalls() bool { return l.quick.current != nil || l.slow.current != nil }

func (l *lane) isWaiting() bool {
	return l.hasCalls() || !l.closed && l.key.reservation != nil && l.key.reservation.pending
}

// shared reports whether the lane's workers count towards MaxSize.
func (l *lane) shared() bool { return l.key.reservation == nil || !l.key.reservation.dedicated }

// quickRoom is how many more runs of quick calls the lane may begin. More
// processes than cores would only shorten the runs and slow them all.
func (p *Pool) quickRoom(l *lane) int { return p.cores - l.quickRuns }

// slowRoom is how many more slow calls the lane may begin. While quick calls
// compete with them, they leave one worker alone.
func (p *Pool) slowRoom(l *lane, now supervisor.Instant) int {
	most := p.tenantLimit()
	if most > 1 && l.quickHeldUpAt != 0 && now.Sub(l.quickHeldUpAt) < 500*time.Millisecond {
		most--
	}
	return most - l.slowRuns
}

// nextRotation returns the rotation whose turn it is, or nil if none may run now.
func (p *Pool) nextRotation(l *lane, now supervisor.Instant) *rotation {
	quick := l.quick.current != nil && p.quickRoom(l) > 0
	slow := l.slow.current != nil && p.slowRoom(l, now) > 0
	switch {
	case slow && (l.slowsTurn || !quick):
		return &l.slow
	case quick:
		return &l.quick
	}
	return nil
}

// wantsWorker reports whether one more worker would start calls that are now waiting.
func (p *Pool) wantsWorker(l *lane, now supervisor.Instant) bool {
	if l.key.reservation != nil {
		return l.slots() == 0 && l.isWaiting()
	}
	wanted := max(0, min(l.slow.calls, p.slowRoom(l, now)))
	if l.quick.calls > 0 && p.quickRoom(l) > 0 {
		wanted++
	}
	return wanted > l.starting
}

func (p *Pool) tenantNamed(name string) *tenant {
	t := p.tenants[name]
	if t == nil {
		t = &tenant{name: name}
		p.tenants[name] = t
	}
	return t
}

// holdTenant counts a module towards a tenant.
func (p *Pool) holdTenant(name string) *tenant {
	t := p.tenantNamed(name)
	if t.modules++; t.modules == 1 {
		p.activeTenants++
	}
	return t
}

func (p *Pool) dropTenant(t *tenant) {
	if t.modules--; t.modules == 0 {
		p.activeTenants--
		p.forgetIfUnused(t)
	}
}

func (p *Pool) forgetIfUnused(t *tenant) {
	if t.modules == 0 && t.lanes == 0 {
		delete(p.tenants, t.name)
	}
}

// tenantLimit is the most workers that one tenant may hold.
func (p *Pool) tenantLimit() int {
	if p.activeTenants > 1 {
		return max(1, p.config.MaxSize-1)
	}
	return p.config.MaxSize
}

// overShare reports whether l's tenant holds more than it may, as it can just after another has come.
func (p *Pool) overShare(l *lane) bool {
	return l.key.reservation == nil && l.tenant.slots > p.tenantLimit()
}
