package pool

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/denopool/denopool/supervisor"
)

// Stats is a snapshot of a pool.
type Stats struct {
	Workers, Idle, Busy, Starting int
	MaxSize                       int
	Queued                        int // calls that wait for a worker
	Modules                       int

	Calls, Errors uint64 // finished calls, and the failed ones among them
	// Restarts counts replaced workers by cause: timeout, canceled, memory,
	// near_memory_limit, crashed, error, leftover_work, max_executions,
	// recycled, evicted or start_failed.
	Restarts map[string]uint64

	StartError            string // why the latest start failed, if it did
	Closed                bool   // it accepts no more calls
	DenoPath, DenoVersion string
}

// Stats returns the pool's counts.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := Stats{
		Workers: len(p.workers), Idle: p.idle, Busy: int(p.busy.Load()), Starting: p.starting,
		MaxSize: p.config.MaxSize, Queued: p.queued, Modules: len(p.modules),
		Errors: p.errors.Load(), Calls: p.calls.Load(), Restarts: maps.Clone(p.restarts),
		Closed: p.draining, DenoPath: p.config.Deno, DenoVersion: p.denoVersion,
	}
	if p.startError != nil {
		stats.StartError = p.startError.Error()
	}
	return stats
}

// WorkerInfo is a snapshot of a worker.
type WorkerInfo struct {
	ID, PID      int
	State        string // "idle", "busy" or "reserved"
	Tenant       string
	Module, Func string        // what it is running, if anything
	Running      time.Duration // and for how long
	Age          time.Duration
	Executions   int
	CPU          time.Duration // Linux only
	MemoryBytes  int64         // private and resident; Linux only
	NetFlags     []string      // Deno's --allow-net and --deny-net
}

// Workers returns the workers, in order of ID.
func (p *Pool) Workers() []WorkerInfo {
	p.mu.Lock()
	now := supervisor.Now()
	workers := slices.SortedFunc(maps.Values(p.workers), func(a, b *worker) int { return cmp.Compare(a.id, b.id) })
	infos := make([]WorkerInfo, len(workers))
	for i, w := range workers {
		info := WorkerInfo{
			ID: w.id, PID: w.process.PID, State: "idle", Tenant: w.lane.tenant.name,
			Age: now.Sub(w.startedAt), Executions: int(w.executions.Load()),
		}
		if w.checkout != nil {
			info.State, info.Running = "busy", now.Sub(w.plannedAt)
			info.Module, info.Func = w.running.module.Name, w.running.key.name
		}
		if w.lane.key.reservation != nil {
			info.State = "reserved"
		}
		infos[i] = info
	}
	p.mu.Unlock()
	for i, w := range workers {
		infos[i].MemoryBytes, infos[i].CPU = w.process.Usage()
		infos[i].NetFlags = w.lane.network.policy.Flags()
	}
	return infos
}

// CallInfo describes a finished call.
type CallInfo struct {
	Module, Func, Tenant string
	Worker               int // 0 if it reached none
	Queued, Ran          time.Duration
	Err                  *RuntimeError
}

type observer struct{ observe func(CallInfo) }

// Observe has observe called for each finished call, until stop is called. It
// runs on the path of calls and from many goroutines, so it must be quick and
// safe for that. It does not learn of a result that does not fit its Go type.
func (p *Pool) Observe(observe func(CallInfo)) (stop func()) {
	added := &observer{observe}
	change := func(edit func([]*observer) []*observer) {
		p.mu.Lock()
		defer p.mu.Unlock()
		var observers []*observer
		if current := p.observers.Load(); current != nil {
			observers = slices.Clone(*current)
		}
		observers = edit(observers)
		p.observers.Store(&observers)
	}
	change(func(all []*observer) []*observer { return append(all, added) })
	return func() {
		change(func(all []*observer) []*observer {
			return slices.DeleteFunc(all, func(o *observer) bool { return o == added })
		})
	}
}

func (p *Pool) record(c *call, worker int, queued, ran time.Duration) {
	if c.trial != nil {
		return
	}
	p.calls.Add(1)
	if c.err != nil {
		p.errors.Add(1)
	}
	observers := p.observers.Load()
	if observers == nil {
		return
	}
	info := CallInfo{Module: c.fn.module, Func: c.fn.name, Worker: worker, Queued: queued, Ran: ran, Err: c.err}
	if c.target != nil {
		info.Tenant = c.target.module.Tenant
	}
	for _, o := range *observers {
		o.observe(info)
	}
}
