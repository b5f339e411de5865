package pool

import (
	"cmp"
	"context"

	"github.com/denopool/denopool/supervisor"
)

// Reservation is one worker for exclusive use. Its calls run in the order in
// which they were made, and a module keeps its state, and the code that it had
// at its first call, until Release. MaxExecutions and RecycleOnError do not
// apply. If the worker is lost, say to a timeout, a fresh one takes its place.
type Reservation struct {
	pool      *Pool
	tenant    string
	network   Network
	dedicated bool

	// Guarded by the pool's lock.
	lane     *lane
	pending  bool // it has not had a worker yet
	modules  map[string]*module
	queue    queue
	restarts int
}

// ReserveOption changes what Reserve hands out.
type ReserveOption func(*Reservation)

// ForTenant reserves a worker for the modules of a tenant other than the default one.
func ForTenant(tenant string) ReserveOption { return func(r *Reservation) { r.tenant = tenant } }

// UnderNetwork reserves a worker with another network than the pool's.
func UnderNetwork(network Network) ReserveOption { return func(r *Reservation) { r.network = network } }

// Dedicated reserves a worker that does not count towards MaxSize. It counts
// towards MinSize until the pool gets a call for another worker.
func Dedicated() ReserveOption { return func(r *Reservation) { r.dedicated = true } }

// Reserve waits for room, and starts a fresh worker for the caller alone. ctx bounds the wait only.
func (p *Pool) Reserve(ctx context.Context, options ...ReserveOption) (*Reservation, error) {
	r := &Reservation{pool: p, network: p.config.Network, pending: true, modules: map[string]*module{}}
	for _, option := range options {
		option(r)
	}
	if err := r.network.Err(); err != nil {
		return nil, wrap(KindValue, err)
	}
	p.mu.Lock()
	if p.draining {
		p.mu.Unlock()
		return nil, errClosed()
	}
	r.lane = p.laneOf(laneKey{r.tenant, r.network.policy.Key(), r}, r.network)
	p.list(r.lane)
	p.grow(supervisor.Now())
	p.mu.Unlock()

	var refusal *RuntimeError
	err := p.await(ctx, func() bool {
		if p.closed {
			refusal = errClosed()
		} else if r.lane.slots() == 0 && supervisor.Now() < p.retryAt {
			refusal = wrap(KindRuntime, p.startError)
		}
		return refusal != nil || !r.pending
	})
	if err = cmp.Or(err, refusal.asError()); err != nil {
		r.Release()
		return nil, err
	}
	return r, nil
}

// Func is Pool.Func for calls on the reserved worker.
func (r *Reservation) Func(module, name string, options ...FuncOption) Func {
	fn := r.pool.Func(module, name, options...)
	fn.reservation = r
	return fn
}

// Register loads a module that only this reservation has. It hides the pool's
// of the same name, and has the reservation's tenant unless it names one.
func (r *Reservation) Register(ctx context.Context, spec Module) error {
	p := r.pool
	spec.Tenant = cmp.Or(spec.Tenant, r.tenant)
	m, err := p.newModule(spec)
	if err != nil {
		return err
	}
	if err := p.try(ctx, m, r); err != nil {
		p.retireModule(m)
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if old := r.modules[m.Name]; old != nil {
		p.retireModule(old)
	}
	r.modules[m.Name] = m
	return nil
}

// Restarts counts the times that the worker was replaced, and its state lost.
func (r *Reservation) Restarts() int {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	return r.restarts
}

// Release ends the worker, and fails unfinished calls with ErrClosed. It may be called more than once.
func (r *Reservation) Release() {
	p := r.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if !r.lane.closed {
		p.closeLane(r.lane, errReleased)
		p.grow(supervisor.Now())
		p.announceChange()
	}
}

func errReleased() *RuntimeError { return failf(KindClosed, "the reservation has been released") }

// moduleNamed returns the reservation's own copy of a module, which the pool's changes do not touch.
func (r *Reservation) moduleNamed(name string) *module {
	if shared := r.pool.modules[name]; r.modules[name] == nil && shared != nil {
		r.modules[name] = &module{Module: shared.Module, network: shared.network}
	}
	return r.modules[name]
}

// accept refuses a call that must not share the reserved process.
func (r *Reservation) accept(m *module, fn *Func) *RuntimeError {
	if m.Tenant != r.tenant {
		return failf(KindNoModule, "module %q is tenant %q's, and the worker is reserved for tenant %q: see ForTenant", m.Name, m.Tenant, r.tenant)
	}
	if asked := cmp.Or(fn.network, m.Network); asked != nil && asked.policy.Key() != r.network.policy.Key() {
		return failf(KindDenied, "the call's network (%v) is not the reserved worker's (%v): see UnderNetwork", asked, r.network)
	}
	return nil
}
