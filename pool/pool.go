// Package pool runs untrusted JavaScript in a pool of sandboxed Deno processes.
//
// A call runs at most once, and one that throws, hangs, exhausts memory or
// kills its process fails alone. Start with [New], [Pool.Func] and [Call].
package pool

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/denopool/denopool/protocol/value"
	"github.com/denopool/denopool/supervisor"
)

// Pool is safe for concurrent use.
type Pool struct {
	config    Config
	log       hclog.Logger
	limits    value.Limits
	hostFuncs map[string]hostFunc
	cache     *cache
	cores     int

	ctx        context.Context // ends when the pool closes
	cancel     context.CancelFunc
	background sync.WaitGroup // everything that Close waits for: each process, and the janitor

	lastWorkerID  atomic.Int64
	calls, errors atomic.Uint64
	observers     atomic.Pointer[[]*observer]
	retirements   atomic.Uint64 // of modules; tells a worker to look for some to unload
	busy          atomic.Int32  // workers checked out; changed under mu

	// mu guards the rest, and the scheduling fields of lanes, workers, targets and calls.
	mu      sync.Mutex
	modules map[string]*module
	tenants map[string]*tenant
	lanes   map[laneKey]*lane
	waiting []*lane // those with queued calls, longest unserved first
	workers map[int]*worker
	warm    *lane // where workers go that are started only to keep MinSize

	slots     int // of MaxSize: starting or running
	dedicated int // likewise, outside MaxSize
	starting  int
	idle      int
	queued    int

	activeTenants int  // those that have modules
	calledShared  bool // a call has been made on a worker that is not dedicated

	lastID      uint32 // of modules and targets
	restarts    map[string]uint64
	denoVersion string
	startError  error
	backoff     time.Duration
	retryAt     supervisor.Instant

	draining bool // no new call is accepted
	closed   bool
	changed  chan struct{} // if somebody waits: closed when a worker has started, failed to, or finished a run
}

// New starts a pool and registers config.Modules. ctx bounds the start only.
func New(ctx context.Context, config Config) (*Pool, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, wrap(KindValue, err)
	}
	hostFuncs, err := newHostFuncs(config.HostFuncs)
	if err != nil {
		return nil, wrap(KindValue, err)
	}
	if config.Deno, err = supervisor.Find(config.Deno); err != nil {
		return nil, wrap(KindRuntime, err)
	}
	modules := config.Modules
	config.Modules = nil
	p := &Pool{
		config:    config,
		log:       config.Logger,
		limits:    value.Limits{MaxBytes: config.MaxValueBytes, MaxDepth: config.MaxDepth},
		hostFuncs: hostFuncs,
		cache:     newCache(config.CacheBytes),
		cores:     runtime.GOMAXPROCS(0),
		modules:   map[string]*module{},
		tenants:   map[string]*tenant{},
		lanes:     map[laneKey]*lane{},
		workers:   map[int]*worker{},
		restarts:  map[string]uint64{},
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	if err := p.start(ctx, modules); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Pool) start(ctx context.Context, specs []Module) error {
	modules, err := p.newModules(specs)
	if err != nil {
		return err
	}
	p.mu.Lock()
	p.warm = p.laneFor("", p.config.Network)
	if len(modules) > 0 {
		p.warm = p.laneFor(modules[0].Tenant, modules[0].network)
	}
	for _, m := range modules {
		p.publish(m)
	}
	p.keepWarm()
	p.mu.Unlock()

	if err := p.tryAll(ctx, modules); err != nil {
		return err
	}
	var startError error
	if err := p.await(ctx, func() bool {
		startError = p.startError
		return p.starting == 0
	}); err != nil {
		return err
	}
	if startError != nil {
		return wrap(KindRuntime, startError)
	}
	p.background.Go(p.janitor)
	return nil
}

// await returns once condition, which is called under mu, holds.
func (p *Pool) await(ctx context.Context, condition func() bool) error {
	for {
		p.mu.Lock()
		if condition() {
			p.mu.Unlock()
			return nil
		}
		if p.changed == nil {
			p.changed = make(chan struct{})
		}
		changed := p.changed
		p.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return canceled(ctx)
		}
	}
}

func (p *Pool) announceChange() {
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

// Shutdown refuses new calls, lets the queued and running ones finish, and
// closes the pool. If ctx ends first, it closes the pool then.
func (p *Pool) Shutdown(ctx context.Context) error {
	defer p.Close()
	p.mu.Lock()
	p.draining = true
	p.mu.Unlock()
	return p.await(ctx, func() bool { return p.closed || p.queued == 0 && p.busy.Load() == 0 })
}

// Close fails every call with ErrClosed, and returns once no process is left.
// It may be called more than once.
func (p *Pool) Close() {
	p.mu.Lock()
	if !p.closed {
		p.draining, p.closed = true, true
		p.cancel()
		for _, l := range p.lanes {
			p.closeLane(l, errClosed)
		}
		p.announceChange()
	}
	p.mu.Unlock()
	p.background.Wait()
}
