// Package catalog checks and makes every change to the stored functions,
// streams, rules and settings. It only writes to the store: each node then
// runs what it finds there.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/denopool/denopool/internal/rule"
	"github.com/denopool/denopool/internal/server/function"
	"github.com/denopool/denopool/internal/store"
)

const maxNameBytes = 200

// ErrNotFound means that no definition has the name.
var ErrNotFound = errors.New("is not found")

// Catalog is safe for concurrent use.
type Catalog struct {
	store      store.Store
	functions  *function.Registry
	runner     *rule.Runner
	backups    string
	lastImport atomic.Pointer[Export]
}

// New returns a catalog that checks scripts with functions and rules with
// runner. A full import saves what it replaces in the folder backups.
func New(s store.Store, functions *function.Registry, runner *rule.Runner, backups string) *Catalog {
	c := &Catalog{store: s, functions: functions, runner: runner, backups: backups}
	c.lastImport.Store(newExport())
	return c
}

// Names lists the definitions of a kind, sorted.
func (c *Catalog) Names(kind store.Kind) []string {
	definitions := c.store.Current()[kind]
	names := slices.AppendSeq(make([]string, 0, len(definitions)), maps.Keys(definitions))
	slices.Sort(names)
	return names
}

// Delete removes a definition, unless it is a stream that a rule reads.
func (c *Catalog) Delete(ctx context.Context, kind store.Kind, name string) error {
	return c.store.Update(ctx, func(d store.Definitions) error {
		if _, err := find(d, kind, name); err != nil {
			return err
		}
		if kind == store.Stream {
			if err := checkStreamUnused(d, name); err != nil {
				return err
			}
		}
		delete(d[kind], name)
		return nil
	})
}

func find(d store.Definitions, kind store.Kind, name string) (string, error) {
	text, found := d[kind][name]
	if !found {
		return "", fmt.Errorf("%s %.200q %w", kind, name, ErrNotFound)
	}
	return text, nil
}

// write sets a definition. Target is the name under which the caller wants it
// added or replaced; if it is empty, the definition must be new.
func write(d store.Definitions, kind store.Kind, target, name, text string) error {
	if len(name) > maxNameBytes {
		return fmt.Errorf("the name of a %s is limited to %d bytes", kind, maxNameBytes)
	}
	if target != "" && target != name {
		return fmt.Errorf("the %s is named %q, which does not match %.200q", kind, name, target)
	}
	if _, exists := d[kind][name]; exists && target == "" {
		return fmt.Errorf("%s %q already exists", kind, name)
	}
	d[kind][name] = text
	return nil
}
