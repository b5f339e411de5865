// Package rule runs SQL rules over MQTT.
package rule

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/denopool/denopool/pool"
)

var errPending = errors.New("rules cannot run yet")

// ErrAction marks an error in one of a rule's actions (eKuiper's code 2201).
var ErrAction = errors.New("action")

// Definition is a rule's JSON, checked as far as it can be without a catalog.
type Definition struct {
	ID, Name, SQL, Version string // Name defaults to ID
	Tags                   []string
	Triggered              bool // true unless the JSON says false
}

// Parse reads a rule's JSON. A non-empty id (from a path, or a key of an export) is the default, and must match.
func Parse(data []byte, id string) (*Definition, error) { return nil, errPending }

// Script is a script function as a rule sees it.
type Script struct {
	Module  pool.Module
	Func    string // the function to call in Module
	IsAgg   bool
	Timeout time.Duration // zero: the pool's
}

// Catalog is where a rule's names are looked up. It is read during Runner.Plan only.
type Catalog interface {
	// Stream returns a stream's CREATE STREAM statement.
	Stream(name string) (statement string, ok bool)
	// Script returns a script function.
	Script(id string) (Script, bool)
	// Settings returns one JSON object of named settings. Section is SourceSettings or SinkSettings, kind "mqtt" or "rest".
	Settings(section, kind, key string) (json.RawMessage, bool)
}

// The sections of an export that hold named settings: {"mqtt": "<JSON text of {key: settings}>"}.
const (
	SourceSettings = "sourceConfig" // a stream's CONF_KEY; the key "default" applies to every stream
	SinkSettings   = "sinkConfig"   // an action's resourceId
)

// SettingsRef names one object of settings.
type SettingsRef struct{ Section, Kind, Key string }

// CheckSettings refuses named settings that no rule could use.
func CheckSettings(section, kind string, settings json.RawMessage) error { return errPending }

// Mask hides the secrets in the JSON of a rule or of settings. Use it to describe, not to export.
func Mask(data []byte) []byte { return data }

// Unmask puts the stored secrets back where an update still carries the mask.
func Unmask(update, stored []byte) []byte { return update }

// Plan is a valid rule with a copy of all it needs to run.
type Plan struct {
	ID       string
	Stream   string
	Scripts  []string
	Settings []SettingsRef
	Shared   bool // options.shared: run it on every node, with no lease
}

// Config configures a Runner.
type Config struct {
	Pool         *pool.Pool
	Dir          string // for spools; this node's own
	Broker       string // the default broker's URL
	Installation string // random, stored once, the same on all nodes
	SpoolBytes   int64  // disk for each rule; zero means 1 GiB
	Logger       hclog.Logger
}

// Runner runs rules on this node. It is safe for concurrent use, and a prometheus.Collector.
type Runner struct{ prometheus.Collector }

// NewRunner starts no rule.
func NewRunner(config Config) (*Runner, error) { return nil, errPending }

// Plan validates a rule. It touches neither a broker nor a worker.
func (r *Runner) Plan(definition *Definition, catalog Catalog) (*Plan, error) { return nil, errPending }

// Start runs a plan, cleanly stopping any earlier run of that id. It returns once subscribed, or after a
// short wait for a broker that is down; the rule keeps trying. An error (the spool) also shows in Status.
func (r *Runner) Start(plan *Plan) error { return errPending }

// Fail stops a rule that should run but has no valid plan, and shows why in its Status.
func (r *Runner) Fail(id string, cause error) {}

// Stop stops a rule cleanly, within a few seconds or when ctx ends: pass an ended ctx for a lost lease.
// The spool and the broker session stay. It is idempotent.
func (r *Runner) Stop(ctx context.Context, id string) {}

// Drain works off, in the background and without subscribing, what this node spooled for a rule that
// another node now runs. Call it when this node loses or fails to get the lease; it is idempotent and
// cheap with nothing spooled. Start, Stop and Delete interrupt it.
func (r *Runner) Drain(plan *Plan) error { return errPending }

// Delete stops a rule and removes its spool and its broker session. Call it on every node.
func (r *Runner) Delete(id string) error { return errPending }

// Prune deletes every rule, running or only on disk, that keep does not report.
func (r *Runner) Prune(keep func(id string) bool) error { return errPending }

// Shutdown stops all rules as Stop does, together.
func (r *Runner) Shutdown(ctx context.Context) {}

// Status marshals to eKuiper's reply for GET /rules/{id}/status.
type Status struct {
	State   string // "running", "stopped" or "stopped by error"
	Message string
}

// Status reports on a rule; one that never ran here is stopped.
func (r *Runner) Status(id string) Status { return Status{} }
