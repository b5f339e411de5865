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

	// maxFlagBytes keeps both flags inside the shortest command line, Windows's 32 KiB.
	maxFlagBytes = 12 << 10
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
	// CheckResolved says that --deny-net lacks some denied addresses, so the
	// gateway must resolve names and check the answers itself.
	CheckResolved bool
}

// Rules compiles the exact form of a policy that grants something.
func (p Policy) Rules() Rules {
	var rules Rules
	for _, allow := range p.terms.allow {
		rules.Allow = append(rules.Allow, allow.regexp())
	}
	if deny := p.terms.deny; len(deny) > 0 {
		rules.Deny = strings.ReplaceAll(deny.regexp(), ipv4Mark, "(?:"+ipv4Mark+"|"+nat64Mark+")")
		_, rules.CheckResolved = deny.denyEntries()
	}
	return rules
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
	if entries, _ := p.terms.deny.denyEntries(); entries != "" {
		flags = append(flags, "--deny-net="+entries)
	}
	return flags
}

// allowEntries covers the list, or is empty if only a bare --allow-net does.
func (l list) allowEntries() string {
	var all []string
	for _, p := range l {
		hosts, _ := p.hosts.entries()
		if len(hosts) == 0 {
			return ""
		}
		all = p.appendEntries(all, hosts)
	}
	slices.Sort(all)
	if entries := strings.Join(slices.Compact(all), ","); len(entries) <= maxFlagBytes {
		return entries
	}
	return ""
}

// denyEntries holds the patterns that translate exactly, as far as they fit.
func (l list) denyEntries() (entries string, lacksAddresses bool) {
	var all []string
	size := 0
	for _, p := range l {
		hosts, exact := p.hosts.entries()
		joined := strings.Join(p.appendEntries(nil, hosts), ",")
		if exact && size+len(joined) < maxFlagBytes {
			all = append(all, joined)
			size += len(joined) + 1
		} else if strings.HasPrefix(p.hosts.regexp(), "/") {
			lacksAddresses = true
		}
	}
	return strings.Join(all, ","), lacksAddresses
}

func (p pattern) appendEntries(entries, hosts []string) []string {
	for _, host := range hosts {
		entries = append(entries, withPort(host, p.port))
	}
	return entries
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
