package pool

import (
	"errors"
	"time"

	"github.com/denopool/denopool/protocol"
	"github.com/denopool/denopool/supervisor"
)

const (
	// pollInterval is how often the driver of a slow call looks at its context. A
	// cancelled call that ends within it costs no process.
	pollInterval = 10 * time.Millisecond
	// usualLoad is how long a load counts as quick work, for which more workers would be no help.
	usualLoad = 100 * time.Millisecond
	// maxAttempts bounds the workers that may die on a call before it has begun.
	maxAttempts = 3
	// maxBindings bounds what calls to ever new names can pile up in a worker.
	maxBindings = 1 << 16
)

// runState is the calls that one write gave to a worker. The worker answers
// each with a write of its own before it starts the next. So of the unanswered
// ones only the first can have begun, which is what makes it safe to give the
// others to another worker.
type runState struct {
	calls   []*call
	cost    time.Duration // how long they should take
	bytes   int           // of their arguments
	quick   bool          // it counts among its lane's quick runs
	loading bool          // the module of its one call goes first

	sent    int // calls written; more than len(calls) once some are taken back
	firstID uint32
	next    int  // the first unanswered call
	open    bool // more frames are due
	started bool // the worker may have begun it

	since  supervisor.Instant // when the next call began, at the latest
	wakeAt supervisor.Instant // when to stop waiting and take stock; at first, the start-by time

	current callState
	item    protocol.Frame
	held    *call // the last one answered, whose caller waits until the worker is free

	doom    string        // why the worker ends
	killed  bool          // by its driver
	verdict *RuntimeError // for the call that it was killed over
}

func (r *runState) isQuickAndOnly(c *call) bool {
	return r.quick && !r.loading && len(r.calls) == 1 && r.calls[0] == c && len(c.args) <= maxRunBytes
}

// step is why receive returned.
type step int

const (
	stepDone   step = iota // the run is over
	stepSlow               // the run goes on, but a caller should not wait here for it
	stepAsked              // the script waits for a host function
	stepOpened             // a stream's consumer takes over
	stepItem               // run.item is the stream's next
)

// drive sees the worker through its run, and through further ones while its
// lane has calls. A caller's goroutine drives only while that is quick, so
// that it can return at once when its context ends.
func (w *worker) drive(onCaller bool) {
	for {
		if !w.run.open {
			w.send()
		} else if w.run.current.asked.session != nil && !w.callHostHere() {
			return
		}
		switch w.receive(onCaller) {
		case stepOpened:
			w.openStream()
			return
		case stepDone:
			if !w.finishRun() {
				return
			}
		default:
		}
		if onCaller {
			go w.drive(false)
			return
		}
	}
}

func (w *worker) receive(onCaller bool) step {
	r := &w.run
	for r.open {
		frame, err := w.process.Read(r.wakeAt, w.patience(onCaller))
		switch {
		case err == nil:
			if next := w.handle(frame); next != stepDone {
				return next
			}
		case errors.Is(err, supervisor.ErrDeadline) && !r.killed:
			if w.takeStock(); onCaller {
				return stepSlow
			}
		case errors.Is(err, protocol.ErrViolation):
			w.distrust(err)
		default:
			w.mourn()
		}
	}
	return stepDone
}

// takeStock runs when wakeAt has passed and all that the worker wrote before then has been handled.
func (w *worker) takeStock() {
	r := &w.run
	waited := r.wakeAt.Sub(r.since)
	if !r.loading || waited > usualLoad {
		w.takeBack()
	}
	c := r.calls[r.next]
	w.flushStray(c)
	r.current.conversing, r.current.memoryUsed = false, w.process.MemoryUsed()

	limit := c.timeout()
	switch {
	case !r.started:
		limit = stallLimit
	case r.loading:
		limit = w.pool.config.EvaluationTimeout
	}
	switch {
	case waited >= limit && !r.started:
		w.kill(causeCrashed, nil)
	case waited >= limit && r.loading:
		w.kill(causeTimeout, failf(KindTimeout, "the module did not load within the evaluation timeout of %v", limit))
	case waited >= limit:
		w.kill(causeTimeout, failf(KindTimeout, "the call did not finish within its timeout of %v", limit))
	// A load goes on, or callers with less patience than it needs would never get past it.
	case waited >= pollInterval && !r.loading && c.ctx.Err() != nil:
		w.kill(causeCanceled, canceled(c.ctx))
	default:
		r.wakeAt = min(r.since.Add(limit), supervisor.Now().Add(pollInterval))
	}
}

// takeBack frees the calls behind the next one, which the worker is now sure to skip.
func (w *worker) takeBack() {
	p, l, r := w.pool, w.lane, &w.run
	if !r.quick {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	r.quick = false
	l.quickRuns--
	l.slowRuns++
	w.running = r.calls[r.next].target
	if !r.loading {
		w.running.learn(startWithin)
	}
	p.giveBack(r.calls[r.next+1:])
	clear(r.calls[r.next+1:])
	r.calls = r.calls[:r.next+1]
	p.dispatch(l, supervisor.Now())
}

// kill ends the process. The run goes on until its output ends, as an answer may be on its way.
func (w *worker) kill(cause string, verdict *RuntimeError) {
	r := &w.run
	r.doom, r.killed, r.verdict = cause, true, verdict
	r.wakeAt = supervisor.Now().Add(stallLimit)
	w.process.Kill()
}

// mourn ends a run whose worker has died.
func (w *worker) mourn() {
	r := &w.run
	c, exit, err := r.calls[r.next], w.process.Exit(), r.verdict
	r.open = false
	if reason := w.closedBy.Load(); reason != nil {
		r.doom, err = causeClosed, (*reason)()
	}
	if err == nil && (exit.OutOfMemory || exit.Aborted && r.current.memoryUsed > w.pool.config.MemoryLimit/2) {
		r.doom, err = causeMemory, outOfMemory(w.pool.config.MemoryLimit)
	} else {
		w.flushStray(c)
	}
	if err == nil {
		r.doom = causeCrashed
		if w.startedAt >= c.queuedAt { // An older worker may have been dead before the call came.
			c.attempts++
		}
		// Loading again is harmless, and SIGKILL came from outside.
		if c.attempts < maxAttempts && (!r.started || r.loading && exit.Killed) {
			return
		}
		err = failf(KindCrashed, "the worker %s", exit.Description)
	}
	if err.Kind != KindCanceled && err.Kind != KindClosed {
		w.pool.log.Warn("a call cost its worker", "module", c.fn.module, "func", c.fn.name, "worker", w.id, "error", err.Message)
	}
	w.conclude(err, supervisor.Now().Sub(r.since))
}

// distrust ends a run whose worker broke the protocol. Nobody can tell which of
// its calls have run, so none goes to another worker.
func (w *worker) distrust(violation error) {
	r := &w.run
	w.process.Kill()
	w.pool.log.Error("a worker broke the protocol", "worker", w.id, "error", violation)
	r.doom = causeCrashed
	for r.next < len(r.calls) {
		w.conclude(failf(KindCrashed, "the worker was killed after a %v", violation), 0)
	}
	r.open = false
}

// conclude answers the next call.
func (w *worker) conclude(err *RuntimeError, ran time.Duration) {
	r, now := &w.run, supervisor.Now()
	c := r.calls[r.next]
	err = r.current.end(err)
	if r.loading && err != nil {
		err = err.duringLoad(c.target.module)
	} else if !r.loading {
		w.executions.Add(1)
		w.memory.calls++
		c.target.learn(ran)
	}
	c.err = c.label(err)
	w.pool.record(c, w.id, max(0, now.Sub(c.queuedAt)-ran), ran)

	r.next++
	r.since, w.heardAt = now, now
	if r.next < len(r.calls) {
		c.answer()
		return
	}
	r.held, r.open = c, false
	w.owesSkip = r.next < r.sent
}

// finishRun decides what becomes of the worker, and reports whether it has another run.
func (w *worker) finishRun() bool {
	r := &w.run
	if r.doom == "" {
		r.doom = w.checkMemory()
	}
	if r.doom == "" && len(w.bound) > maxBindings {
		r.doom = causeNearMemory
	}
	held := r.held
	w.pool.mu.Lock()
	more := w.pool.release(w)
	w.pool.mu.Unlock()
	if held != nil {
		held.answer()
	}
	return more
}
