package netpolicy

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// maxExpansion is how many ranges one pattern may add to a flag.
const maxExpansion = 1024

var errNotFourParts = errors.New("an IPv4 address has four decimal parts, as in 10.0.*.*")

// ipv4Glob is an IPv4 pattern with wildcards, as the values that each part may take.
type ipv4Glob struct {
	text  string
	parts [4][]block
}

// block is the 2^(8-bits) values of one part that share their first bits with base.
type block struct {
	base byte
	bits int
}

func looksLikeIPv4(labels []string) bool {
	text := strings.Join(labels, "")
	if strings.Trim(text, "0123456789*[]-") != "" {
		return false
	}
	return len(labels) == 4 || strings.ContainsAny(text, "0123456789")
}

func parseIPv4(labels []string) (hostSet, error) {
	if len(labels) != 4 {
		return nil, errNotFourParts
	}
	glob := &ipv4Glob{text: strings.Join(labels, ".")}
	for i, label := range labels {
		if glob.parts[i] = blocksMatching(label, block{}); len(glob.parts[i]) == 0 {
			return nil, fmt.Errorf("%q matches no number from 0 to 255 (written without leading zeros)", label)
		}
	}
	if prefixes, exact := glob.prefixes(1); exact {
		return addressRange{prefixes[0]}, nil
	}
	return glob, nil
}

// blocksMatching gives the fewest blocks that hold the values of b that match label.
func blocksMatching(label string, b block) []block {
	if b.bits == 8 {
		if globMatches(label, strconv.Itoa(int(b.base))) {
			return []block{b}
		}
		return nil
	}
	low, high := block{b.base, b.bits + 1}, block{b.base | 0x80>>b.bits, b.bits + 1}
	blocks := append(blocksMatching(label, low), blocksMatching(label, high)...)
	if len(blocks) == 2 && blocks[0] == low && blocks[1] == high {
		return []block{b}
	}
	return blocks
}

// prefixes covers the pattern. Where that would take more than limit, it
// treats the last parts as * and so covers more.
func (g *ipv4Glob) prefixes(limit int) (prefixes []netip.Prefix, exact bool) {
	exact = true
	for last := 3; last >= 0; last-- {
		if g.parts[last][0].bits == 0 {
			continue
		}
		count := int64(len(g.parts[last]))
		for _, blocks := range g.parts[:last] {
			count *= int64(len(values(blocks)))
		}
		if count <= int64(limit) {
			return g.expand([4]byte{}, 0, last), exact
		}
		exact = false
	}
	return []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0)}, exact
}

func (g *ipv4Glob) expand(stem [4]byte, part, last int) (prefixes []netip.Prefix) {
	if part == last {
		for _, b := range g.parts[part] {
			stem[part] = b.base
			prefixes = append(prefixes, netip.PrefixFrom(netip.AddrFrom4(stem), 8*part+b.bits))
		}
		return prefixes
	}
	for _, stem[part] = range values(g.parts[part]) {
		prefixes = append(prefixes, g.expand(stem, part+1, last)...)
	}
	return prefixes
}

func values(blocks []block) (all []byte) {
	for _, b := range blocks {
		for offset := range 1 << (8 - b.bits) {
			all = append(all, b.base+byte(offset))
		}
	}
	return all
}

func (g *ipv4Glob) String() string { return g.text }

func (g *ipv4Glob) regexp() string {
	expr := ipv4Mark
	for _, blocks := range g.parts {
		choices := make([]string, len(blocks))
		for i, b := range blocks {
			choices[i] = bitsRegexp([]byte{b.base}, b.bits)
		}
		expr += "(?:" + strings.Join(choices, "|") + ")"
	}
	return expr
}

func (g *ipv4Glob) entries() ([]string, bool) {
	prefixes, exact := g.prefixes(maxExpansion)
	entries := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		entries[i] = addressRange{prefix}.String()
	}
	return entries, exact
}
