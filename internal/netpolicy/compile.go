package netpolicy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	ipv4Mark = "/4"
	ipv6Mark = "/6"

	// maxFlagBytes keeps a flag inside Linux's limit on one argument, 128 KiB.
	maxFlagBytes = 120 << 10
)

// nat64Mark starts the IPv6 addresses that a translator turns into IPv4 ones (64:ff9b::/96).
var nat64Mark = ipv6Mark + bitsRegexp([]byte{0, 0x64, 0xff, 0x9b, 11: 0}, 96)

// Rules is a policy as regular expressions over "host:port", for the gateway
// to apply. The host is a lower-case name without a final dot, or "/4" or "/6"
// and then the bits of an address as 0s and 1s. A mapped address counts as IPv4.
type Rules struct {
	// Allow must all match.
	Allow []string
	// Deny must not match. It is empty if nothing is denied.
	Deny string
	// IPv4OnlyPorts are the ports on which names must connect over IPv4; 0 is
	// every port. Only --deny-net sees what a name resolves to, and it misses
	// IPv6 ranges and the IPv6 forms (mapped, NAT64) of a denied IPv4 address.
	IPv4OnlyPorts []int
}

// Rules compiles the exact form of a policy that grants something.
func (p Policy) Rules() Rules {
	var rules Rules
	for _, allow := range p.terms.allow {
		rules.Allow = append(rules.Allow, allow.regexp())
	}
	if deny := p.terms.deny; len(deny) > 0 {
		rules.Deny = strings.ReplaceAll(deny.regexp(), ipv4Mark, "(?:"+ipv4Mark+"|"+nat64Mark+")")
		rules.IPv4OnlyPorts = deny.ipv4OnlyPorts()
	}
	return rules
}

func (l list) ipv4OnlyPorts() (ports []int) {
	for _, p := range l {
		r, isRange := p.hosts.(addressRange)
		_, isGlob := p.hosts.(*ipv4Glob)
		if isGlob || isRange && (r.prefix.Addr().Is4() || r.isIPv6Range()) {
			ports = append(ports, int(p.port))
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// Flags gives Deno's --allow-net and --deny-net for the policy. They admit all
// that it admits, and as little more as they can express.
func (p Policy) Flags() []string {
	if p.DeniesAll() {
		return nil
	}
	flags := []string{"--allow-net"}
	for _, allow := range p.terms.allow {
		if entries := allow.allowEntries(); entries != "" {
			flags[0] += "=" + entries
			break
		}
	}
	if p.terms.denyEntries != "" {
		flags = append(flags, "--deny-net="+p.terms.denyEntries)
	}
	return flags
}

// allowEntries covers the list, or is empty if only a bare --allow-net does.
func (l list) allowEntries() string {
	var entries entrySet
	for _, p := range l {
		if hosts, _ := p.hosts.entries(); len(hosts) == 0 || !entries.add(hosts, p.port) {
			return ""
		}
	}
	return entries.String()
}

// denyEntries holds the patterns that translate exactly. The IPv4 ones must
// all be there, or a name could lead to an address that is left out.
func (l list) denyEntries() (string, error) {
	var entries entrySet
	var names list
	for _, p := range l {
		if _, isName := p.hosts.(nameSet); isName {
			names = append(names, p)
			continue
		}
		switch hosts, exact := p.hosts.entries(); {
		case len(hosts) == 0:
		case !exact:
			return "", fmt.Errorf("network pattern %q: it denies more than %d separate ranges; use a wider one", p, maxExpansion)
		case !entries.add(hosts, p.port):
			return "", fmt.Errorf("the denied addresses take more than %d KiB to list; use wider ranges", maxFlagBytes>>10)
		}
	}
	for _, p := range names {
		if hosts, exact := p.hosts.entries(); exact && !entries.add(hosts, p.port) {
			break // the gateway still denies the rest
		}
	}
	return entries.String(), nil
}

// entrySet collects the entries of one flag.
type entrySet struct {
	entries []string
	size    int
}

// add reports whether the entries fitted.
func (s *entrySet) add(hosts []string, port uint16) bool {
	for _, host := range hosts {
		entry := withPort(host, port)
		if s.size += len(entry) + 1; s.size > maxFlagBytes {
			return false
		}
		s.entries = append(s.entries, entry)
	}
	return true
}

func (s *entrySet) String() string {
	slices.Sort(s.entries)
	return strings.Join(slices.Compact(s.entries), ",")
}

func (l list) regexp() string {
	choices := make([]string, len(l))
	for i, p := range l {
		port := "[0-9]+"
		if p.port != 0 {
			port = strconv.Itoa(int(p.port))
		}
		choices[i] = p.hosts.regexp() + ":" + port
	}
	return "^(?:" + strings.Join(choices, "|") + ")$"
}

// bitsRegexp matches the bit strings as long as value that share its first fixed bits.
func bitsRegexp(value []byte, fixed int) string {
	var bits []byte
	for _, b := range value {
		bits = fmt.Appendf(bits, "%08b", b)
	}
	if fixed == len(bits) {
		return string(bits)
	}
	return fmt.Sprintf("%s[01]{%d}", bits[:fixed], len(bits)-fixed)
}
