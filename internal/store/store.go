// Package store keeps the server's definitions: functions, streams, rules and
// broker settings. One node keeps them in a bbolt file, several share a
// JetStream key-value bucket. The store does not look inside a definition.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
)

// formatVersion changes whenever an older denopool would misread what is stored.
const formatVersion = 1

// Kind is a family of definitions. Names are unique within a kind.
type Kind string

// The kinds of definition.
const (
	Function Kind = "function"
	Stream   Kind = "stream"
	Rule     Kind = "rule"
	Settings Kind = "settings"
)

var kinds = []Kind{Function, Stream, Rule, Settings}

var (
	// ErrUnavailable means that the store cannot be reached or written just now.
	ErrUnavailable = errors.New("the store cannot take changes")
	// ErrTooLarge means that a definition is larger than the store can hold.
	ErrTooLarge = errors.New("too large to store")
)

// Definitions holds the text of every definition, by kind and name.
type Definitions map[Kind]map[string]string

// Store holds definitions and changes them in transactions.
type Store interface {
	// ID is random, chosen when the store was made, and the same on every node.
	ID() string
	// Blank reports that the store had no list of definitions when it was opened,
	// not even an empty one. It may have lost it, so what it lacks was not deleted.
	Blank() bool
	// Current returns the latest definitions known to this node, without I/O.
	// The caller must not modify them.
	Current() Definitions
	// Update lets edit modify a copy of the definitions, then stores all of its
	// changes or none. Once it returns nil they are durable and in Current.
	// If another node gets in first, edit runs again on a fresh copy.
	Update(ctx context.Context, edit func(Definitions) error) error
	// Changed signals its one receiver after Current has changed.
	Changed() <-chan struct{}
	Close() error
}

// clone returns a copy that has a map for every kind.
func (d Definitions) clone() Definitions {
	clone := make(Definitions, len(kinds))
	for _, kind := range kinds {
		clone[kind] = make(map[string]string, len(d[kind]))
		maps.Copy(clone[kind], d[kind])
	}
	return clone
}

// change is one definition that was written or deleted.
type change struct {
	kind       Kind
	name, text string
	deleted    bool
}

// changesSince lists what turns old into d.
func (d Definitions) changesSince(old Definitions) []change {
	var changes []change
	for _, kind := range kinds {
		for name, text := range d[kind] {
			if before, existed := old[kind][name]; !existed || before != text {
				changes = append(changes, change{kind: kind, name: name, text: text})
			}
		}
		for name := range old[kind] {
			if _, exists := d[kind][name]; !exists {
				changes = append(changes, change{kind: kind, name: name, deleted: true})
			}
		}
	}
	return changes
}

// view is the in-memory copy from which both stores serve reads.
type view struct {
	id      string
	blank   bool
	current atomic.Pointer[Definitions]
	changed chan struct{}
}

func newView() *view {
	v := &view{changed: make(chan struct{}, 1)}
	empty := Definitions{}.clone()
	v.current.Store(&empty)
	return v
}

func (v *view) ID() string               { return v.id }
func (v *view) Blank() bool              { return v.blank }
func (v *view) Current() Definitions     { return *v.current.Load() }
func (v *view) Changed() <-chan struct{} { return v.changed }

func (v *view) publish(definitions Definitions) {
	v.current.Store(&definitions)
	signal(v.changed)
}

func randomID() string { return rand.Text()[:16] }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func checkFormat(version int) error {
	if version > formatVersion {
		return fmt.Errorf("it was written by a newer denopool (format %d; this one reads format %d): upgrade denopool", version, formatVersion)
	}
	if version < 1 {
		return errors.New("it is damaged, or not a denopool store: it has no format version")
	}
	return nil
}
