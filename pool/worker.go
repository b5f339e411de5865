package pool

import (
	"sync/atomic"
	"time"

	"github.com/jackc/puddle/v2"

	"github.com/denopool/denopool/protocol"
	"github.com/denopool/denopool/supervisor"
)

// worker is a process and what the pool knows of it.
type worker struct {
	pool       *Pool
	lane       *lane
	id         int
	process    *supervisor.Process
	executions atomic.Int64
	closedBy   atomic.Pointer[func() *RuntimeError] // why it was killed, if its lane was closed
	closed     chan struct{}

	// Guarded by the pool's lock.
	checkout  *puddle.Resource[*worker] // nil while it is idle
	doom      string                    // why it ends after its run
	successor <-chan started
	running   *target
	startedAt supervisor.Instant
	idleSince supervisor.Instant
	plannedAt supervisor.Instant

	// These belong to whoever has it checked out.
	run         runState
	loaded      map[*module]bool
	bound       map[*target]bool
	retirements uint64 // the pool's count when it last looked for modules to unload
	memory      memoryWatch
	nextID      uint32
	owesSkip    bool // it will say that it skipped calls which were already taken back
	heardAt     supervisor.Instant
	noDozeUntil supervisor.Instant
	frames      []byte
	entries     []protocol.Call
}

func newWorker(p *Pool, l *lane, process *supervisor.Process) *worker {
	return &worker{
		pool:    p,
		lane:    l,
		id:      int(p.lastWorkerID.Add(1)),
		process: process,
		closed:  make(chan struct{}),
		loaded:  map[*module]bool{},
		bound:   map[*target]bool{},
		memory:  memoryWatch{allowance: 1},
		nextID:  1,
	}
}

// watch replaces the worker if it dies while idle, and lasts until it is gone.
func (w *worker) watch() {
	p := w.pool
	select {
	case <-w.process.Exited():
	case <-p.ctx.Done():
		p.mu.Lock() // Close says why before it unlocks.
		w.process.Kill()
		p.mu.Unlock()
		<-w.process.Exited()
	}
	p.mu.Lock()
	diedIdle := p.workers[w.id] == w && w.checkout == nil
	if diedIdle {
		p.dismiss(w, causeCrashed)
	}
	p.mu.Unlock()
	if diedIdle {
		p.log.Warn("an idle worker died", "worker", w.id, "pid", w.process.PID)
	}
	select {
	case <-w.closed:
	case <-time.After(time.Second): // A stream's consumer may hold it for as long as it likes.
	}
}

func (w *worker) close() {
	w.process.Close()
	if w.doom != "" {
		w.pool.log.Debug("worker ended", "worker", w.id, "pid", w.process.PID, "cause", w.doom)
	}
	close(w.closed)
}
