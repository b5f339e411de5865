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

// prefixes covers the pattern. Where that would take more than limit, it stops at an
// earlier part and so covers more.
func (g *ipv4Glob) prefixes(limit int) (prefixes []netip.Prefix, exact bool) {
	last := 3
	for last > 0 && g.parts[last][0].bits == 0 {
		last--
	}
	stems := [][4]byte{{}}
	for i := 0; i <= last; i++ {
		if len(stems)*len(g.parts[i]) > limit {
			return prefixes, false
		}
		prefixes = nil
		var longer [][4]byte
		for _, stem := range stems {
			for _, b := range g.parts[i] {
				stem[i] = b.base
				prefixes = append(prefixes, netip.PrefixFrom(netip.AddrFrom4(stem), 8*i+b.bits))
				if i == last {
					continue
				}
				for offset := range 1 << (8 - b.bits) {
					stem[i] = b.base + byte(offset)
					longer = append(longer, stem)
				}
			}
		}
		stems = longer
	}
	return prefixes, true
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
