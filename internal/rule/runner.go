package rule

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/denopool/denopool/internal/rule/mqtt"
	"github.com/denopool/denopool/pool"
)

const (
	defaultSpoolBytes = 1 << 30
	minSpoolBytes     = 64 << 10
	// brokerPatience is how long Start and Delete wait for a broker before they leave it to the background.
	brokerPatience = time.Second
)

// Config configures a Runner.
type Config struct {
	Pool *pool.Pool
	// Dir holds the spools, and belongs to this node alone.
	Dir string
	// Broker is the URL of the default broker.
	Broker string
	// Installation keeps our MQTT sessions apart from those of other
	// installations. It must never change, and be the same on all nodes.
	Installation string
	// SpoolBytes is the disk for each rule; zero means 1 GiB.
	SpoolBytes int64
	Logger     hclog.Logger
}

// Runner runs rules on this node. It is safe for concurrent use, and is a prometheus.Collector.
type Runner struct {
	config   Config
	node     string
	sessions *sessions
	// closing ends with Shutdown.
	closing context.Context
	close   context.CancelFunc
	sweeper sync.WaitGroup

	mu      sync.Mutex
	entries map[string]*entry
}

// entry is what the runner knows of one rule.
type entry struct {
	// control is held for the whole of a start, stop or delete.
	control sync.Mutex
	// Runner.mu guards the rest, which control must be held to change.
	lifecycle
}

type lifecycle struct {
	// run is the latest; its counters stay when it has stopped.
	run              *run
	running          bool
	failure          error
	started, stopped time.Time
}

// NewRunner returns a runner with no rule started. End it with Shutdown.
func NewRunner(config Config) (*Runner, error) {
	config.SpoolBytes = cmp.Or(config.SpoolBytes, defaultSpoolBytes)
	if config.SpoolBytes < minSpoolBytes {
		return nil, fmt.Errorf("the spool size must be at least %d KiB", minSpoolBytes>>10)
	}
	if config.Logger == nil {
		config.Logger = hclog.NewNullLogger()
	}
	if err := (mqtt.Broker{Server: config.Broker}).Check(); err != nil {
		return nil, fmt.Errorf("default broker: %w", err)
	}
	nodeFile := filepath.Join(config.Dir, "node")
	node, err := os.ReadFile(nodeFile)
	if errors.Is(err, fs.ErrNotExist) {
		node = []byte(rand.Text())
		err = writeFile(nodeFile, node)
	}
	if err != nil {
		return nil, err
	}
	r := &Runner{
		config: config, node: string(node), entries: map[string]*entry{},
		sessions: &sessions{dir: filepath.Join(config.Dir, "ending"), log: config.Logger, busy: map[string]bool{}},
	}
	r.closing, r.close = context.WithCancel(context.Background())
	r.sweeper.Go(func() { r.sessions.sweep(r.closing) })
	return r, nil
}

// folder has a digest in its name because file systems may ignore case, and ids do not.
func (r *Runner) folder(id string) string { return filepath.Join(r.config.Dir, digest(id)[:8]+"-"+id) }

var folderName = regexp.MustCompile(`^[0-9a-f]{8}-(.+)$`)

// lock returns a rule's entry with its control held.
func (r *Runner) lock(id string) *entry {
	for {
		r.mu.Lock()
		e := cmp.Or(r.entries[id], &entry{})
		r.entries[id] = e
		r.mu.Unlock()
		e.control.Lock()
		r.mu.Lock()
		deleted := r.entries[id] != e
		r.mu.Unlock()
		if !deleted {
			return e
		}
		e.control.Unlock()
	}
}

func (r *Runner) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// halt ends the entry's run, and records the failure, if any, that keeps it from running.
func (r *Runner) halt(ctx context.Context, e *entry, failure error) {
	if e.run != nil {
		e.run.halt(ctx)
	}
	r.update(func() {
		if e.running {
			e.stopped = time.Now()
		}
		e.running, e.failure = false, failure
	})
}

func (r *Runner) start(e *entry, plan *Plan, draining bool, successor string) error {
	r.halt(context.Background(), e, nil)
	if r.closing.Err() != nil {
		return errors.New("the server is shutting down")
	}
	started, err := r.launch(plan, draining, successor)
	r.update(func() {
		e.run, e.failure, e.running = started, err, err == nil && !draining
		if e.running {
			e.started = time.Now()
		}
	})
	return err
}

// Start runs a plan, after cleanly stopping any earlier run of that id. It returns
// once the rule has subscribed, or after a short wait for a broker that is down,
// which the rule keeps trying. An error also shows in Status.
func (r *Runner) Start(plan *Plan) error {
	e := r.lock(plan.ID)
	defer e.control.Unlock()
	if err := r.start(e, plan, false, ""); err != nil {
		return err
	}
	select {
	case <-e.run.source.link.Tried():
	case <-time.After(brokerPatience):
	}
	return nil
}

// Fail stops a rule that should run but has no valid plan, and shows why in its Status.
func (r *Runner) Fail(id string, cause error) {
	e := r.lock(id)
	defer e.control.Unlock()
	r.halt(context.Background(), e, cause)
}

// Stop stops a rule cleanly, within a few seconds or when ctx ends: pass an
// ended ctx for a lost lease. The spool and the broker session stay.
func (r *Runner) Stop(ctx context.Context, id string) {
	e := r.lock(id)
	defer e.control.Unlock()
	r.halt(ctx, e, nil)
}

// Leave is Stop, except that a shared rule also gives up its share of the
// messages. A broker discards those of a group that every node has left.
func (r *Runner) Leave(ctx context.Context, id string) {
	e := r.lock(id)
	defer e.control.Unlock()
	if e.run != nil {
		e.run.leaving.Store(e.run.plan.Shared)
	}
	r.halt(ctx, e, nil)
}

// Drain works off, in the background and without subscribing, what this node
// spooled for a rule that another node now runs. Open windows are closed. Given
// that node's [Runner.Session], it also empties and ends the sessions that it replaces.
// It does nothing when called again with the same successor, or with no spool; Start, Stop and Delete interrupt it.
func (r *Runner) Drain(plan *Plan, successor string) error {
	e := r.lock(plan.ID)
	defer e.control.Unlock()
	if e.run != nil && e.run.draining && e.run.successor == successor && !e.run.interrupted.Load() {
		return nil
	}
	if _, err := os.Stat(r.folder(plan.ID)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return r.start(e, plan, true, successor)
}

// Drained returns a channel that is closed once no Drain of the rule is under way.
func (r *Runner) Drained(id string) <-chan struct{} {
	if run := r.lifecycle(id).run; run != nil && run.draining {
		return run.done
	}
	closed := make(chan struct{})
	close(closed)
	return closed
}

// Delete stops a rule, and removes its spool and its broker session. If the
// broker is down, the session is ended when it is back. Call it on every node.
func (r *Runner) Delete(id string) error {
	e := r.lock(id)
	defer e.control.Unlock()
	defer r.update(func() { delete(r.entries, id) })
	ctx, cancel := context.WithTimeout(r.closing, brokerPatience)
	defer cancel()
	r.halt(ctx, e, nil)
	if !validID.MatchString(id) {
		return nil
	}
	stored, err := readState(r.folder(id))
	if err != nil {
		r.config.Logger.Warn("cannot tell which broker session to end", "rule", id, "error", err.Error())
	}
	// The spools go first, since noting a session to end takes room on a disk that may be full.
	// What cannot be removed here fails again below.
	_ = os.RemoveAll(filepath.Join(r.folder(id), inputFolder))
	for _, box := range stored.Outboxes {
		_ = os.RemoveAll(filepath.Join(r.folder(id), box.Folder))
	}
	ctx, cancel = context.WithTimeout(r.closing, brokerPatience)
	defer cancel()
	var failure error
	for _, session := range stored.Sessions {
		if err := r.sessions.end(session.Broker); err != nil {
			if mqtt.EndSession(ctx, session.Broker) != nil {
				failure = fmt.Errorf("the session %s stays at its broker: %w", session.ClientID, err)
			}
		} else if err := r.sessions.settle(ctx, session.Broker); err != nil {
			r.config.Logger.Warn("the rule's session will be ended when its broker is back", "rule", id, "error", err.Error())
		}
	}
	return errors.Join(failure, os.RemoveAll(r.folder(id)))
}

// Prune deletes every rule, running or only on disk, that keep does not report.
func (r *Runner) Prune(keep func(id string) bool) error {
	ids := r.ids()
	folders, err := os.ReadDir(r.config.Dir)
	for _, folder := range folders {
		if match := folderName.FindStringSubmatch(folder.Name()); match != nil && !slices.Contains(ids, match[1]) {
			ids = append(ids, match[1])
		}
	}
	for _, id := range ids {
		if !keep(id) {
			err = errors.Join(err, r.Delete(id))
		}
	}
	return err
}

// Shutdown stops all rules together, as Stop does. None can be started afterwards.
func (r *Runner) Shutdown(ctx context.Context) {
	r.close()
	var stops sync.WaitGroup
	for _, id := range r.ids() {
		stops.Go(func() { r.Stop(ctx, id) })
	}
	stops.Wait()
	r.sweeper.Wait()
}

func (r *Runner) ids() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.entries))
}
