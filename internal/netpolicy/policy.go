// Package netpolicy parses network patterns and compiles a policy into the two
// forms that enforce it: Deno's permission flags, and exact rules for the
// gateway inside each worker.
package netpolicy

import (
	"fmt"
	"slices"
	"strings"
)

// maxPatterns keeps a worker's command line and start-up time small.
const maxPatterns = 10_000

// Policy says which hosts and ports may be fetched. It is immutable and cheap
// to copy. The zero value denies everything.
type Policy struct{ terms *terms }

// terms admit a destination that is on every allow list and not on the deny list.
type terms struct {
	allow       []list // outermost first
	deny        list
	denyEntries string
	key         string
	err         error
}

// list is a sorted set of patterns.
type list []pattern

// AllowAll admits every destination.
func AllowAll() Policy { return newPolicy(nil, nil) }

// Allow admits only the destinations that match a pattern.
func Allow(patterns ...string) Policy {
	allow, err := parseList(patterns)
	switch {
	case err != nil:
		return invalid(err)
	case len(allow) == 0:
		return Policy{}
	case slices.ContainsFunc(allow, pattern.matchesEverything):
		return AllowAll()
	}
	return newPolicy([]list{allow}, nil)
}

// Deny admits every destination except those that match a pattern.
func Deny(patterns ...string) Policy {
	deny, err := parseList(patterns)
	if err != nil {
		return invalid(err)
	}
	if slices.ContainsFunc(deny, pattern.matchesEverything) {
		return Policy{}
	}
	if deny, err = withAliases(deny); err != nil {
		return invalid(err)
	}
	return newPolicy(nil, deny)
}

// Within admits the destinations that both p and outer admit.
func (p Policy) Within(outer Policy) Policy {
	switch {
	case p.Err() != nil:
		return p
	case outer.Err() != nil:
		return outer
	case p.DeniesAll() || outer.DeniesAll():
		return Policy{}
	}
	allow := slices.Clone(outer.terms.allow)
	for _, inner := range p.terms.allow {
		if !slices.ContainsFunc(allow, func(l list) bool { return l.String() == inner.String() }) {
			allow = append(allow, inner)
		}
	}
	return newPolicy(allow, sorted(slices.Concat(outer.terms.deny, p.terms.deny)))
}

// Key is the policy in normal form, or "" if it denies everything. Workers are
// shared only between policies with one key.
func (p Policy) Key() string {
	if p.terms == nil {
		return ""
	}
	return p.terms.key
}

// DeniesAll reports whether the policy grants nothing. An invalid one grants nothing.
func (p Policy) DeniesAll() bool { return p.Key() == "" }

// Err says why the policy is invalid, or is nil.
func (p Policy) Err() error {
	if p.terms == nil {
		return nil
	}
	return p.terms.err
}

// String describes the policy for people.
func (p Policy) String() string {
	if p.DeniesAll() {
		return "deny all"
	}
	return p.Key()
}

func invalid(err error) Policy { return Policy{&terms{err: err}} }

func newPolicy(allow []list, deny list) Policy {
	denyEntries, err := deny.denyEntries()
	if err != nil {
		return invalid(err)
	}
	lists := make([]string, len(allow))
	for i, l := range allow {
		lists[i] = l.String()
	}
	key := "allow all"
	if len(allow) > 0 {
		key = "allow " + strings.Join(lists, " and only ")
	}
	if len(deny) > 0 {
		key += " except " + deny.String()
	}
	return Policy{&terms{allow: allow, deny: deny, denyEntries: denyEntries, key: key}}
}

func parseList(texts []string) (list, error) {
	if len(texts) > maxPatterns {
		return nil, fmt.Errorf("%d network patterns: the limit is %d", len(texts), maxPatterns)
	}
	patterns := make(list, len(texts))
	for i, text := range texts {
		var err error
		if patterns[i], err = parsePattern(text); err != nil {
			return nil, fmt.Errorf("network pattern %.300q: %w", text, err)
		}
	}
	return sorted(patterns), nil
}

func sorted(l list) list {
	slices.SortFunc(l, func(a, b pattern) int { return strings.Compare(a.String(), b.String()) })
	return slices.CompactFunc(l, func(a, b pattern) bool { return a.String() == b.String() })
}

func (l list) String() string {
	texts := make([]string, len(l))
	for i, p := range l {
		texts[i] = p.String()
	}
	return strings.Join(texts, ",")
}
