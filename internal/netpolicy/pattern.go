package netpolicy

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const maxPatternBytes = 1024

// pattern is a set of hosts and a port. Port 0 is any port.
type pattern struct {
	hosts hostSet
	port  uint16
}

// hostSet is the host part of a pattern.
type hostSet interface {
	// String is the normal form, which parses to the same set.
	String() string
	// regexp matches the set's hosts in the form that Rules describes.
	regexp() string
	// entries are host entries for Deno's flags that cover the set, and no
	// more than the set if exact. There are none if only "everything" would.
	entries() (entries []string, exact bool)
}

// anyHost is the pattern "*".
type anyHost struct{}

func (anyHost) String() string            { return "*" }
func (anyHost) regexp() string            { return "[^:]+" }
func (anyHost) entries() ([]string, bool) { return nil, false }

func (p pattern) matchesEverything() bool { return p.hosts == anyHost{} && p.port == 0 }

func (p pattern) String() string { return withPort(p.hosts.String(), p.port) }

func withPort(host string, port uint16) string {
	if port == 0 {
		return host
	}
	return host + ":" + strconv.Itoa(int(port))
}

func parsePattern(text string) (pattern, error) {
	switch {
	case text == "":
		return pattern{}, errors.New("it is empty")
	case len(text) > maxPatternBytes:
		return pattern{}, fmt.Errorf("it is longer than %d bytes", maxPatternBytes)
	case strings.ContainsFunc(text, unicode.IsSpace):
		return pattern{}, errors.New("it contains white space")
	case strings.Contains(text, ","):
		return pattern{}, errors.New("it contains a comma; give each pattern by itself")
	case strings.Contains(text, "://"):
		return pattern{}, errors.New("it is a URL; give only the host and, if wanted, a port")
	}
	host, port, err := splitPort(strings.ToLower(text))
	if err != nil {
		return pattern{}, err
	}
	hosts, err := parseHosts(host)
	return pattern{hosts, port}, err
}

// splitPort takes off a final ":port". In an IPv6 pattern that needs a bracket
// or a prefix length before it, as otherwise it is the last group.
func splitPort(text string) (host string, port uint16, err error) {
	colon := strings.LastIndexByte(text, ':')
	if colon < 0 {
		return text, 0, nil
	}
	host, digits := text[:colon], text[colon+1:]
	if strings.Contains(host, ":") && !strings.ContainsAny(host, "]/") {
		return text, 0, nil
	}
	if digits == "*" {
		return host, 0, nil
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 {
		return "", 0, fmt.Errorf("the port %q is not a number from 1 to 65535", digits)
	}
	return host, uint16(number), nil
}

func parseHosts(host string) (hostSet, error) {
	switch {
	case host == "":
		return nil, errors.New("it has no host; * stands for any")
	case host == "*":
		return anyHost{}, nil
	case strings.Contains(host, ":"):
		return parseIPv6(host)
	case strings.Contains(host, "/"):
		return parseCIDR(host)
	}
	labels, err := splitLabels(host)
	if err != nil {
		return nil, err
	}
	if looksLikeIPv4(labels) {
		return parseIPv4(labels)
	}
	return parseName(labels)
}
