package catalog

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/denopool/denopool/internal/rule"
	"github.com/denopool/denopool/internal/server/function"
	"github.com/denopool/denopool/internal/store"
)

// ruleRecord is a rule as it is stored.
type ruleRecord struct {
	// Definition is the JSON as posted.
	Definition string `json:"definition"`
	Stream     string `json:"stream"`
	// Run is new with each write, so that every node sees a restart as a change.
	Run string `json:"run"`
}

func findRule(d store.Definitions, id string) (ruleRecord, error) {
	var record ruleRecord
	text, err := find(d, store.Rule, id)
	if err == nil {
		err = json.Unmarshal([]byte(text), &record)
	}
	return record, err
}

// RuleJSON returns a rule as it was posted, with its secrets masked.
func (c *Catalog) RuleJSON(id string) (json.RawMessage, error) {
	record, err := findRule(c.store.Current(), id)
	if err != nil {
		return nil, err
	}
	return rule.Mask([]byte(record.Definition)), nil
}

// Rule returns a stored rule.
func (c *Catalog) Rule(id string) (*rule.Definition, error) {
	record, err := findRule(c.store.Current(), id)
	if err != nil {
		return nil, err
	}
	return rule.Parse([]byte(record.Definition), id)
}

// Plan checks a rule against the current streams, functions and settings.
func (c *Catalog) Plan(definition *rule.Definition) (*rule.Plan, error) {
	return c.runner.Plan(definition, lookup{c.store.Current(), c.functions})
}

func (c *Catalog) planJSON(d store.Definitions, id string, data []byte) (*rule.Plan, error) {
	definition, err := rule.Parse(data, id)
	if err != nil {
		return nil, err
	}
	return c.runner.Plan(definition, lookup{d, c.functions})
}

// PutRule stores a rule and returns its id. It replaces the one named target,
// and with no target must be new.
func (c *Catalog) PutRule(ctx context.Context, target string, data []byte) (id string, err error) {
	err = c.store.Update(ctx, func(d store.Definitions) error {
		old, _ := findRule(d, target) // a new rule has no secrets yet
		unmasked, err := rule.Unmask(data, []byte(old.Definition))
		if err != nil {
			return err
		}
		id, err = c.writeRule(d, target, unmasked)
		return err
	})
	return id, err
}

func (c *Catalog) writeRule(d store.Definitions, target string, data []byte) (string, error) {
	plan, err := c.planJSON(d, target, data)
	if err != nil {
		return "", err
	}
	record := ruleRecord{Definition: string(data), Stream: plan.Stream, Run: rand.Text()}
	return plan.ID, write(d, store.Rule, target, plan.ID, marshal(record))
}

// RestartRule has a rule run afresh, whether it is running or not.
func (c *Catalog) RestartRule(ctx context.Context, id string) error {
	return c.store.Update(ctx, func(d store.Definitions) error {
		record, err := findTriggered(d, id, true)
		if err == nil {
			_, err = c.writeRule(d, id, []byte(record.Definition))
		}
		return err
	})
}

// StopRule has a rule stop, and stay stopped across restarts of the server.
func (c *Catalog) StopRule(ctx context.Context, id string) error {
	return c.store.Update(ctx, func(d store.Definitions) error {
		record, err := findTriggered(d, id, false)
		if err == nil {
			d[store.Rule][id] = marshal(record)
		}
		return err
	})
}

// findTriggered returns a rule's record with the field "triggered" set.
func findTriggered(d store.Definitions, id string, triggered bool) (ruleRecord, error) {
	record, err := findRule(d, id)
	if err != nil {
		return record, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(record.Definition), &fields); err != nil {
		return record, err
	}
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool { return strings.EqualFold(name, "triggered") })
	fields["triggered"] = strconv.AppendBool(nil, triggered)
	record.Definition = marshal(fields)
	return record, nil
}

// lookup is the rule.Catalog of one state of the store.
type lookup struct {
	definitions store.Definitions
	functions   *function.Registry
}

func (l lookup) Stream(name string) (string, bool) {
	statement, found := l.definitions[store.Stream][name]
	return statement, found
}

func (l lookup) Script(id string) (rule.Script, bool) {
	d, err := function.Parse([]byte(l.definitions[store.Function][id]))
	return rule.Script{Module: l.functions.Module(d), Func: d.Entry(), IsAgg: d.IsAgg, Timeout: time.Duration(d.Timeout)}, err == nil
}

func (l lookup) Settings(section, kind, key string) (json.RawMessage, bool) {
	text, found := l.definitions[store.Settings][SettingsName(rule.SettingsRef{Section: section, Kind: kind, Key: key})]
	return json.RawMessage(text), found
}
