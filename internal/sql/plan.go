// Package sql runs eKuiper's dialect of streaming SQL.
//
// ParseStream reads a CREATE STREAM statement, NewPlan checks a SELECT against
// the streams and scripts that exist, and an Engine runs the plan over batches
// of messages. The package does no I/O, and its windows read no clock: messages,
// time and script results are all handed to it.
package sql

import (
	"errors"
	"slices"
	"time"

	"github.com/denopool/denopool/internal/sql/syntax"
)

// Error is a fault in a statement, with its line and column.
type Error = syntax.Error

// Options are the rule options that change what a statement gives.
type Options struct {
	EventTime bool
	// LateTolerance is used as given; eKuiper's default is DefaultLateTolerance.
	LateTolerance time.Duration
	SendNilField  bool
	// RuleID is what rule_id() gives.
	RuleID string
}

// DefaultLateTolerance applies to a rule that does not set lateTolerance.
const DefaultLateTolerance = time.Second

// Catalog says which streams and scripts exist.
type Catalog struct {
	Stream func(name string) (stream *Stream, found bool)
	Script func(name string) (aggregate, found bool)
}

// Plan is a checked SELECT statement. It is immutable.
type Plan struct {
	statement *syntax.Select
	options   Options
	stream    *Stream
	// scripts says whether each script used is an aggregate.
	scripts   map[string]bool
	sites     []string
	stateless bool
}

// NewPlan parses and checks a SELECT statement.
func NewPlan(statement string, options Options, catalog Catalog) (*Plan, error) {
	tree, err := syntax.ParseSelect(statement)
	if err != nil {
		return nil, err
	}
	stream, found := catalog.Stream(tree.From.Name)
	switch {
	case !found:
		return nil, tree.From.Errorf("stream %q does not exist", tree.From.Name)
	case options.EventTime && stream.Options["TIMESTAMP"] == "":
		return nil, tree.From.Errorf("event time needs the option TIMESTAMP on stream %q", stream.Name)
	case options.LateTolerance < 0:
		return nil, errors.New("lateTolerance must not be negative")
	}
	p := &Plan{statement: tree, options: options, stream: stream, scripts: map[string]bool{}}
	compiled, err := compile(p, func(name string) (aggregate, found bool) {
		if aggregate, found = p.scripts[name]; !found {
			if aggregate, found = catalog.Script(name); found {
				p.scripts[name] = aggregate
			}
		}
		return aggregate, found
	})
	if err != nil {
		return nil, err
	}
	p.sites, p.stateless = compiled.sites, !compiled.stateful
	return p, nil
}

// Stream is the stream that the statement reads.
func (p *Plan) Stream() *Stream { return p.stream }

// CallSites names the script at each place where the statement calls one. A
// name appears once for each place; its index is the site given to a Caller.
func (p *Plan) CallSites() []string { return slices.Clone(p.sites) }

// Stateless reports that no result depends on another message: the statement
// has no window and no stateful built-in, and does not use event time.
func (p *Plan) Stateless() bool { return p.stateless }
