package rule

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/denopool/denopool/internal/rule/action"
	"github.com/denopool/denopool/internal/rule/mqtt"
	"github.com/denopool/denopool/internal/rule/settings"
	"github.com/denopool/denopool/internal/sql"
	"github.com/denopool/denopool/internal/sql/poolcall"
)

// ErrAction marks an error in one of a rule's actions.
var ErrAction = errors.New("action")

// Plan is a valid rule with a copy of all that it needs to run. It is immutable.
type Plan struct {
	ID string
	// Stream, Scripts and Settings name what the rule took from the catalog.
	Stream   string
	Scripts  []string
	Settings []SettingsRef
	// Shared says to run the rule on every node, with no lease.
	Shared bool

	statement *sql.Plan
	// digest changes with anything that would make a stored checkpoint meaningless.
	digest    string
	callSites []poolcall.Script
	sendError bool
	broker    mqtt.Broker
	filter    string
	actions   []plannedAction
}

type plannedAction struct {
	*action.Action
	// name is eKuiper's: the kind and the place in the list.
	name   string
	digest string
}

// Plan validates a rule. It touches neither a broker nor a worker.
func (r *Runner) Plan(definition *Definition, catalog Catalog) (*Plan, error) {
	p := &Plan{ID: definition.ID, Shared: definition.options.Shared, sendError: definition.options.SendError}
	if err := p.planStatement(definition, catalog); err != nil {
		return nil, err
	}
	if err := p.planSource(r, catalog); err != nil {
		return nil, fmt.Errorf("stream %s: %w", p.Stream, err)
	}
	for i, entry := range definition.actions {
		for _, kind := range slices.Sorted(maps.Keys(entry)) {
			if err := p.planAction(i, kind, entry[kind], catalog); err != nil {
				return nil, fmt.Errorf("%w %d (%.100s): %w", ErrAction, i+1, kind, err)
			}
		}
	}
	return p, nil
}

func (p *Plan) planStatement(definition *Definition, catalog Catalog) (err error) {
	options := sql.Options{
		EventTime:     definition.options.IsEventTime,
		LateTolerance: time.Duration(definition.options.LateTolerance),
		SendNilField:  definition.options.SendNilField,
		RuleID:        p.ID,
	}
	var streamErr error
	scripts := map[string]Script{}
	p.statement, err = sql.NewPlan(definition.SQL, options, sql.Catalog{
		Stream: func(name string) (stream *sql.Stream, found bool) {
			if statement, ok := catalog.Stream(name); ok {
				stream, streamErr = sql.ParseStream(statement)
			}
			return stream, stream != nil
		},
		Script: func(name string) (aggregate, found bool) {
			scripts[name], found = catalog.Script(name)
			return scripts[name].IsAgg, found
		},
	})
	if err != nil {
		return errors.Join(err, streamErr)
	}
	if p.Shared && !p.statement.Stateless() {
		return errors.New("the option shared is for rules with no window and no stateful built-in, since each node sees only some rows")
	}
	p.Stream = p.statement.Stream().Name
	p.digest = digest(definition.SQL, options, p.statement.Stream())
	for _, name := range p.statement.CallSites() {
		script := scripts[name]
		p.callSites = append(p.callSites, poolcall.Script{Module: script.Module, Func: script.Func, Timeout: script.Timeout})
	}
	p.Scripts = slices.Compact(slices.Sorted(slices.Values(p.statement.CallSites())))
	return nil
}

func (p *Plan) planSource(r *Runner, catalog Catalog) error {
	options := p.statement.Stream().Options
	p.broker = mqtt.Broker{Server: r.config.Broker, QoS: 1}
	layers := []json.RawMessage{p.lookUp(catalog, SourceSettings, "mqtt", "default")}
	if key := options["CONF_KEY"]; key != "" && !strings.EqualFold(key, "default") {
		layer := p.lookUp(catalog, SourceSettings, "mqtt", key)
		if layer == nil {
			return fmt.Errorf("CONF_KEY %q names no broker settings", key)
		}
		layers = append(layers, layer)
	}
	for _, layer := range layers {
		if layer != nil {
			if err := settings.Decode(layer, &p.broker, mqtt.Unsupported...); err != nil {
				return err
			}
		}
	}
	p.filter = options["DATASOURCE"]
	if err := errors.Join(p.broker.Check(), mqtt.CheckFilter(p.filter)); err != nil {
		return err
	}
	// A session belongs to one filter, so that no node inherits a subscription that the rule has dropped.
	identity := []string{r.config.Installation, p.ID, p.filter}
	if p.Shared {
		if !strings.HasPrefix(p.filter, "$share/") {
			p.filter = "$share/" + mqtt.ClientID("", identity...) + "/" + p.filter
		}
		identity = append(identity, r.node)
	}
	p.broker.ClientID = mqtt.ClientID(p.broker.ClientID, identity...)
	return nil
}

func (p *Plan) planAction(index int, kind string, own json.RawMessage, catalog Catalog) error {
	var reference struct{ ResourceID string }
	if err := settings.Decode(own, &reference); err != nil {
		return err
	}
	layers := []json.RawMessage{own}
	if reference.ResourceID != "" {
		named := p.lookUp(catalog, SinkSettings, kind, reference.ResourceID)
		if named == nil {
			return fmt.Errorf("resourceId %q names no settings", reference.ResourceID)
		}
		layers = []json.RawMessage{named, own}
	}
	parsed, err := action.Parse(kind, layers...)
	if err != nil {
		return err
	}
	var canonical any // the same whatever the order of the keys
	if err := json.Unmarshal(own, &canonical); err != nil {
		return err
	}
	p.actions = append(p.actions, plannedAction{parsed, fmt.Sprint(kind, "_", index), digest(kind, canonical)})
	return nil
}

// lookUp returns named settings or nil. eKuiper keeps some keys in lower case.
func (p *Plan) lookUp(catalog Catalog, section, kind, key string) json.RawMessage {
	for _, key := range []string{key, strings.ToLower(key)} {
		if data, ok := catalog.Settings(section, kind, key); ok {
			if ref := (SettingsRef{section, kind, key}); !slices.Contains(p.Settings, ref) {
				p.Settings = append(p.Settings, ref)
			}
			return data
		}
	}
	return nil
}

// digest is a short fingerprint of plain data.
func digest(parts ...any) string {
	data, _ := json.Marshal(parts) // plain data cannot fail
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
