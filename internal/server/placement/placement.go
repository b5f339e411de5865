// Package placement decides which of the stored rules this node runs. Alone it
// runs them all. In a cluster it runs the shared ones, and those whose lease it holds.
package placement

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/denopool/denopool/internal/rule"
	"github.com/denopool/denopool/internal/server/catalog"
	"github.com/denopool/denopool/internal/server/cluster"
	"github.com/denopool/denopool/internal/store"
)

const (
	// failedStartPause leaves a rule that cannot start on this node to the others.
	failedStartPause = 5 * time.Second
	// elsewhereTimeout is how long another node may take to start a rule whose lease it has just won.
	elsewhereTimeout = time.Second
	// leftoverTimeout is how long a node that shuts down waits for its last results to be delivered.
	leftoverTimeout = 5 * time.Second
)

// Scheduler is safe for concurrent use.
type Scheduler struct {
	catalog *catalog.Catalog
	runner  *rule.Runner
	node    *cluster.Node // nil outside a cluster
	logger  hclog.Logger

	mu     sync.Mutex
	orders map[string]*order // the latest for each rule
	closed bool
}

// order brings one rule to one stored state. A rule's orders run one after
// another, and apart from other rules', so that a slow broker holds up no one else.
type order struct {
	id      string
	record  string       // empty when the rule was deleted
	lease   *store.Lease // passed from order to order, so an update keeps the rule on its node
	ran     *rule.Plan   // what it last ran under that lease
	shared  bool         // it runs the rule beside the other nodes
	cancel  context.CancelFunc
	settle  func()
	settled <-chan struct{} // closed once the rule has started or stopped, or is left to another node
	done    chan struct{}
}

// New returns a scheduler that runs nothing yet. Node is nil outside a cluster.
func New(c *catalog.Catalog, runner *rule.Runner, node *cluster.Node, logger hclog.Logger) *Scheduler {
	return &Scheduler{catalog: c, runner: runner, node: node, logger: logger, orders: map[string]*order{}}
}

// Sync acts on each rule whose stored record has changed. The function that it
// returns waits until every change so far has taken effect on this node.
func (s *Scheduler) Sync(stored map[string]string) (wait func(context.Context)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, record := range stored {
		if latest := s.orders[id]; !s.closed && (latest == nil || latest.record != record) {
			s.issue(id, record)
		}
	}
	var pending []<-chan struct{}
	for id, latest := range s.orders {
		if _, exists := stored[id]; !s.closed && !exists && latest.record != "" {
			latest = s.issue(id, "")
		}
		pending = append(pending, latest.settled)
	}
	return func(ctx context.Context) {
		for _, settled := range pending {
			select {
			case <-settled:
			case <-ctx.Done():
			}
		}
	}
}

func (s *Scheduler) issue(id, record string) *order {
	ctx, cancel := context.WithCancel(context.Background())
	unsettled, settle := context.WithCancel(context.Background())
	o := &order{id: id, record: record, cancel: cancel, settle: settle, settled: unsettled.Done(), done: make(chan struct{})}
	previous := s.orders[id]
	s.orders[id] = o
	if previous != nil {
		previous.cancel()
	}
	go func() {
		if previous != nil {
			<-previous.done
			o.lease = previous.lease
		}
		s.carryOut(ctx, o)
		s.mu.Lock()
		if record == "" && s.orders[id] == o {
			delete(s.orders, id)
		}
		s.mu.Unlock()
		settle()
		close(o.done)
	}()
	return o
}

// carryOut runs an order until ctx ends, when the next one takes over.
func (s *Scheduler) carryOut(ctx context.Context, o *order) {
	if o.record == "" {
		s.report(o.id, s.runner.Delete(o.id))
		o.release()
		return
	}
	if ctx.Err() != nil {
		return
	}
	plan, err := s.plan(o.id)
	switch {
	case err != nil:
		s.runner.Fail(o.id, err)
	case plan == nil:
		s.runner.Stop(context.Background(), o.id)
	case s.node == nil:
		s.report(o.id, s.runner.Start(plan))
	case plan.Shared:
		s.share(ctx, o, plan)
	default:
		s.contend(ctx, o, plan)
		return
	}
	o.release()
}

// plan returns nil for a rule that should not run.
func (s *Scheduler) plan(id string) (*rule.Plan, error) {
	definition, err := s.catalog.Rule(id)
	if err != nil || !definition.Triggered {
		return nil, err
	}
	return s.catalog.Plan(definition)
}

// share starts a shared rule, and tells the nodes that ask so until ctx ends.
func (s *Scheduler) share(ctx context.Context, o *order, plan *rule.Plan) {
	if err := s.runner.Start(plan); err != nil {
		s.report(o.id, err)
		return
	}
	o.release()
	o.shared = true
	stopAnswering := s.answer(o.id)
	defer stopAnswering()
	o.settle()
	<-ctx.Done()
}

func (s *Scheduler) answer(id string) (stop func()) {
	return s.node.AnswerStatus(id, func() any { return s.localStatus(id) })
}

// contend runs the rule whenever this node holds its lease.
func (s *Scheduler) contend(ctx context.Context, o *order, plan *rule.Plan) {
	if o.lease == nil {
		// If it was shared until now, its session stays subscribed until the lease's holder has subscribed too.
		s.runner.Stop(context.Background(), o.id)
		o.lease = s.node.Bucket.Lease(o.id)
	}
	for ctx.Err() == nil {
		if !o.lease.TryAcquire(ctx) {
			s.awaitElsewhere(ctx, o.id) // so that whoever created the rule can publish to it at once
			o.settle()
			// Draining closes open windows, so it waits for proof that the rule lives on elsewhere.
			successor := ""
			drain := func() {
				if successor == "" {
					successor, _ = s.askElsewhere(ctx, o.id)
				}
				s.report(o.id, s.runner.Drain(plan, successor))
			}
			if o.lease.Acquire(ctx, drain) != nil {
				return
			}
			// A takeover is a restart, which picks up changed scripts and settings.
			if fresh, _ := s.plan(o.id); fresh != nil {
				plan = fresh
			}
		}
		if err := s.hold(ctx, o, plan); err != nil {
			s.report(o.id, err)
			o.lease.Release(context.Background())
			o.settle()
			select {
			case <-ctx.Done():
			case <-time.After(failedStartPause):
			}
		}
	}
}

// hold runs the rule until ctx ends or the lease is lost, and fails if it cannot
// start. It renews the lease until the rule has stopped, so a clean stop has its full time.
func (s *Scheduler) hold(ctx context.Context, o *order, plan *rule.Plan) error {
	s.logger.Info("holding the lease", "rule", o.id)
	held, letGo := context.WithCancel(context.Background())
	var keeper sync.WaitGroup
	defer keeper.Wait()
	defer letGo()
	keeper.Go(func() {
		defer letGo()
		if err := o.lease.Keep(held); err != nil {
			s.logger.Warn("stopping a rule whose lease is lost", "rule", o.id, "error", err)
		}
	})
	if err := s.runner.Start(plan); err != nil {
		return err
	}
	o.ran = plan
	stopAnswering := s.answer(o.id)
	o.settle()
	select {
	case <-ctx.Done():
	case <-held.Done():
	}
	stopAnswering()
	s.runner.Stop(held, o.id)
	return nil
}

func (o *order) release() {
	if o.lease != nil {
		o.lease.Release(context.Background())
		o.lease = nil
	}
}

func (s *Scheduler) report(id string, err error) {
	if err != nil {
		s.logger.Error("a rule cannot be brought to its stored state", "rule", id, "error", err)
	}
}

// askElsewhere asks once whether another node runs a rule. The session is empty unless that node has subscribed for a leased one.
func (s *Scheduler) askElsewhere(ctx context.Context, id string) (session string, runs bool) {
	var status Status
	err := s.node.AskStatus(ctx, id, &status)
	session, _ = status["session"].(string)
	return session, err == nil
}

// awaitElsewhere is askElsewhere, but waits briefly for a node to answer.
func (s *Scheduler) awaitElsewhere(ctx context.Context, id string) (session string, runs bool) {
	ctx, cancel := context.WithTimeout(ctx, elsewhereTimeout)
	defer cancel()
	for {
		if session, runs = s.askElsewhere(ctx, id); runs {
			return session, true
		}
		select {
		case <-ctx.Done():
			return "", false
		case <-time.After(elsewhereTimeout / 50):
		}
	}
}

// handOver delivers the rows that this node still holds, such as an open window's,
// if the rule goes on elsewhere: this node may be gone for good. Otherwise they wait for its return.
func (s *Scheduler) handOver(ctx context.Context, plan *rule.Plan) {
	successor, runs := s.awaitElsewhere(ctx, plan.ID)
	if !runs {
		return
	}
	s.report(plan.ID, s.runner.Drain(plan, successor))
	ctx, cancel := context.WithTimeout(ctx, leftoverTimeout)
	defer cancel()
	select {
	case <-s.runner.Drained(plan.ID):
	case <-ctx.Done():
		s.logger.Warn("rows stay in this node's spool, and come out when it returns", "rule", plan.ID)
	}
}

// Shutdown stops every rule, and hands the leased ones to the other nodes.
func (s *Scheduler) Shutdown(ctx context.Context) {
	var stopping sync.WaitGroup
	s.mu.Lock()
	s.closed = true
	for _, o := range s.orders {
		o.cancel()
		stopping.Go(func() {
			<-o.done
			o.release()
			if o.ran != nil {
				s.handOver(ctx, o.ran)
			}
			// Each node stops answering before it asks, so of those that stop together one stays subscribed.
			if o.shared && s.node.AskStatus(ctx, o.id, new(Status)) == nil {
				s.runner.Leave(ctx, o.id)
			}
		})
	}
	s.mu.Unlock()
	stopping.Wait()
	s.runner.Shutdown(ctx)
}
