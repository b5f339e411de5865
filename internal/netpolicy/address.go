package netpolicy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// addressRange is one address or a CIDR range, of either family.
type addressRange struct{ prefix netip.Prefix }

var brackets = strings.NewReplacer("[", "", "]", "")

func parseIPv6(host string) (hostSet, error) {
	if strings.ContainsAny(host, "[]") {
		bare := brackets.Replace(host)
		address, length, _ := strings.Cut(bare, "/")
		if host != "["+bare+"]" && host != "["+address+"]/"+length {
			return nil, errors.New("brackets must enclose the whole IPv6 address")
		}
		host = bare
	}
	if strings.Contains(host, "/") {
		return parseCIDR(host)
	}
	stem, wild := strings.CutSuffix(host, ":*")
	bits := 128
	switch {
	case !wild:
	case strings.HasSuffix(stem, ":"): // 2001:db8::* is the hosts of that /64
		host, bits = stem+":", max(64, 16*strings.Count(stem, ":"))
	case strings.Contains(stem, "::") || strings.Count(stem, ":") == 6:
		host, bits = stem+":0", 112
	default:
		host, bits = stem+"::", 16*(strings.Count(stem, ":")+1)
	}
	address, err := netip.ParseAddr(host)
	if err != nil || address.Zone() != "" {
		return nil, errors.New("it is not an IPv6 address; * may stand only at the end, and a port needs brackets, as in [::1]:80")
	}
	return newRange(netip.PrefixFrom(address, bits)), nil
}

func parseCIDR(text string) (hostSet, error) {
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return nil, errors.New("it is not a CIDR range such as 10.0.0.0/8 or fc00::/7, and a pattern has no path")
	}
	return newRange(prefix), nil
}

func newRange(prefix netip.Prefix) addressRange {
	if prefix = prefix.Masked(); prefix.Addr().Is4In6() {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return addressRange{prefix}
}

func single(address netip.Addr) addressRange {
	return newRange(netip.PrefixFrom(address, address.BitLen()))
}

func (r addressRange) String() string {
	text := r.prefix.String()
	if r.prefix.IsSingleIP() {
		text = r.prefix.Addr().String()
	}
	if r.prefix.Addr().Is6() {
		return "[" + text + "]"
	}
	return text
}

func (r addressRange) regexp() string {
	mark := ipv6Mark
	if r.prefix.Addr().Is4() {
		mark = ipv4Mark
	}
	return mark + bitsRegexp(r.prefix.Addr().AsSlice(), r.prefix.Bits())
}

func (r addressRange) isIPv6Range() bool { return r.prefix.Addr().Is6() && !r.prefix.IsSingleIP() }

func (r addressRange) entries() ([]string, bool) {
	if r.isIPv6Range() {
		return nil, false // Deno's flags have no IPv6 ranges
	}
	return []string{r.String()}, true
}

// contains reports whether hosts names the address, outright or by a range.
func contains(hosts hostSet, address netip.Addr) bool {
	switch hosts := hosts.(type) {
	case addressRange:
		return hosts.prefix.Contains(address)
	case *ipv4Glob:
		return address.Is4() && globMatches(hosts.text, address.String())
	}
	return false
}

var (
	loopback4    = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	loopback4Net = addressRange{netip.PrefixFrom(loopback4, 8).Masked()}
	unspecified4 = single(netip.IPv4Unspecified())
	unspecified6 = single(netip.IPv6Unspecified())
	loopback6    = single(netip.IPv6Loopback())
)

// withAliases adds the other addresses that lead to the same listener as a denied one.
func withAliases(deny list) (list, error) {
	all := slices.Clone(deny)
	for _, p := range deny {
		aliases, err := aliasesOf(p.hosts)
		if err != nil {
			return nil, err
		}
		for _, alias := range aliases {
			all = append(all, pattern{alias, p.port})
		}
	}
	return sorted(all), nil
}

func aliasesOf(hosts hostSet) ([]addressRange, error) {
	switch {
	case hosts == unspecified4 || hosts == unspecified6:
		return thisMachine()
	case contains(hosts, loopback4):
		return []addressRange{unspecified4, unspecified6, loopback6}, nil
	case contains(hosts, netip.IPv6Loopback()):
		return []addressRange{unspecified6}, nil
	}
	return nil, nil
}

// thisMachine is every address at which a listener on 0.0.0.0 or [::] answers.
func thisMachine() ([]addressRange, error) {
	assigned, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("list this machine's addresses: %w", err)
	}
	ranges := []addressRange{unspecified4, unspecified6, loopback4Net, loopback6}
	for _, address := range assigned {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && !prefix.Addr().IsLoopback() {
			ranges = append(ranges, single(prefix.Addr()))
		}
	}
	return ranges, nil
}
