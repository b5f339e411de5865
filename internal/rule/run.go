package rule

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/denopool/denopool/internal/rule/action"
	"github.com/denopool/denopool/internal/rule/meter"
	"github.com/denopool/denopool/internal/rule/mqtt"
)

const (
	// saveInterval leaves time for the syncs themselves within the promised second.
	saveInterval = 750 * time.Millisecond
	// A stopping rule works on its backlog for backlogGrace, and then finishes
	// what it has begun until stopGrace. The rest stays in the spool.
	backlogGrace = 2 * time.Second
	stopGrace    = 7 * time.Second

	deliveredPoll = 5 * time.Millisecond
)

// connector is the meters of a source or an action.
type connector struct {
	*meter.Stage
	link *meter.Link
}

// run is a rule between a start and a stop.
type run struct {
	runner *Runner
	plan   *Plan
	// draining runs without a subscription, until the spools are empty.
	draining bool
	// successor is the client id with which another node has subscribed instead, if that is known.
	successor string
	log       hclog.Logger

	source       connector
	statement    *meter.Stage
	actions      []connector
	worker, disk *meter.Link

	lateRows, workerRestarts, sessionsLost, pushBacks atomic.Uint64
	interrupted, leaving, pushingBack                 atomic.Bool
	// processed is the last input record that the processor has been through.
	processed atomic.Uint64
	// open is the store while there is one.
	open atomic.Pointer[store]

	// stop winds the run down, and abort ends it at once.
	stop, abort context.CancelFunc
	done        chan struct{}
}

// launch starts a run. It fails only if the rule's state file is damaged or newer; other failures are retried.
func (r *Runner) launch(plan *Plan, draining bool, successor string) (*run, error) {
	log := r.config.Logger.With("rule", plan.ID)
	current := &run{
		runner: r, plan: plan, draining: draining, successor: successor, log: log, done: make(chan struct{}),
		source:    connector{meter.NewStage(log), meter.NewLink("the source", log)},
		statement: meter.NewStage(log),
		worker:    meter.NewLink("the worker", log),
		disk:      meter.NewLink("the spool", log),
	}
	for _, planned := range plan.actions {
		current.actions = append(current.actions, connector{meter.NewStage(log.With("action", planned.name)), meter.NewLink("action "+planned.name, log)})
	}
	opened, err := current.openStore()
	if errors.As(err, new(unusableState)) {
		return nil, err
	}
	alive, abort := context.WithCancel(context.Background())
	running, stop := context.WithCancel(alive)
	current.stop, current.abort = stop, abort
	go func() {
		defer close(current.done)
		defer abort()
		current.disk.Keep(running, func() (err error) {
			if opened == nil {
				if opened, err = current.openStore(); err != nil {
					return err
				}
			}
			defer func() { opened = nil }()
			return current.useStore(running, alive, opened)
		})
	}()
	return current, nil
}

// halt stops the run and waits for it. When ctx ends, work in progress is abandoned to the next run.
func (r *run) halt(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, stopGrace)
	defer cancel()
	defer context.AfterFunc(ctx, r.abort)()
	r.interrupted.Store(true)
	r.stop()
	<-r.done
}

// attempt is a run's use of one open store. A failure of the disk ends it.
type attempt struct {
	*run
	store *store
	// Each of these ends no later than the one before. When running ends the
	// source stops, when working ends nothing new is begun, and when alive ends all stops.
	alive, working, running context.Context
	fail                    context.CancelCauseFunc
	sourceDone              chan struct{}
}

func (r *run) useStore(running, alive context.Context, s *store) error {
	a := &attempt{run: r, store: s, sourceDone: make(chan struct{})}
	a.alive, a.fail = context.WithCancelCause(alive)
	defer a.fail(nil)
	var stopWorking, stopRunning context.CancelFunc
	a.working, stopWorking = context.WithCancel(a.alive)
	defer stopWorking()
	a.running, stopRunning = context.WithCancel(a.working)
	defer stopRunning()
	defer context.AfterFunc(running, func() {
		stopRunning()
		time.AfterFunc(backlogGrace, stopWorking)
	})()
	r.processed.Store(s.progress().next - 1)
	r.open.Store(s)
	defer r.open.Store(nil)

	var stages sync.WaitGroup
	stages.Go(a.receive)
	for i := range r.plan.actions {
		stages.Go(func() { a.deliver(i) })
	}
	stages.Go(func() {
		a.worker.Keep(a.working, a.process)
		a.awaitDelivery()
		stopWorking()
	})
	finished := make(chan struct{})
	go func() {
		stages.Wait()
		close(finished)
	}()
	a.keep(finished)

	failure := context.Cause(a.alive)
	if errors.Is(failure, context.Canceled) {
		failure = nil
	}
	if err := errors.Join(s.save(), s.close()); failure == nil {
		failure = err
	}
	if failure != nil && running.Err() != nil {
		r.log.Error("the spool failed as the rule stopped, so some results may be repeated", "error", failure.Error())
	}
	return failure
}

func (a *attempt) receive() {
	defer close(a.sourceDone)
	if a.draining && a.successor == "" {
		return
	}
	source := mqtt.Source{
		Broker: a.plan.broker, Filter: a.plan.filter, Leaving: &a.leaving, HasSuccessor: a.draining,
		Spool: a.store.input, Stage: a.source.Stage, Link: a.source.link,
		Prepare:    func(ctx context.Context) error { return a.runner.sessions.settle(ctx, a.plan.broker) },
		Subscribed: !a.draining && a.store.subscribed(), Record: a.store.recordSubscribed,
		Predecessors: a.store.predecessors(a.plan.broker.Server, a.runner.sessions.end),
		Lost: func() {
			a.sessionsLost.Add(1)
			a.log.Warn("the broker has lost the rule's session, and any messages that it held")
		},
	}
	if err := source.Run(a.running); err != nil {
		a.fail(err)
	}
}

func (a *attempt) deliver(i int) {
	planned, box := a.plan.actions[i], a.store.outboxes[i]
	delivery := &action.Delivery{
		Outbox: box.Spool, Confirmed: &box.confirmed, Sending: a.working, Waiting: a.alive,
		Stage: a.actions[i].Stage, Link: a.actions[i].link, Log: a.log.With("action", planned.name),
	}
	if a.draining || a.plan.Shared {
		delivery.Node = a.runner.node
	}
	planned.Deliver(delivery)
}

// awaitDelivery waits for the outboxes to empty. A stopping rule does not wait for an action that is down.
func (a *attempt) awaitDelivery() {
	for i, box := range a.store.outboxes {
		for box.waiting() > 0 && a.working.Err() == nil && (a.running.Err() == nil || a.actions[i].link.Problem() == "") {
			time.Sleep(deliveredPoll)
		}
	}
}

// keep saves the store and watches its size until the stages have finished.
func (a *attempt) keep(finished <-chan struct{}) {
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	for {
		select {
		case <-finished:
			return
		case <-ticker.C:
		}
		full := a.store.input.Full()
		if was := a.pushingBack.Swap(full); full && !was {
			a.pushBacks.Add(1)
			a.log.Warn(pushBackMessage, "bytes", a.store.size())
		} else if was && !full {
			a.log.Info("the spool has room again")
		}
		if err := a.store.save(); err != nil {
			a.fail(err)
		} else if a.alive.Err() == nil {
			a.disk.Up()
		}
	}
}
