package netpolicy

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

const (
	maxLabelBytes = 63
	maxNameBytes  = 253
	// maxStars bounds the backtracking of the gateway's regular expressions.
	maxStars  = 3
	labelByte = "[^.:/]"
)

var (
	// urlHosts maps names as the URL standard does, so as the gateway sees them.
	urlHosts = idna.New(idna.MapForLookup(), idna.StrictDomainName(false))

	labelSyntax = regexp.MustCompile(`^(?:[a-z0-9_*-]|\[(?:[a-z0-9](?:-[a-z0-9])?)+\])+$`)
	charClass   = regexp.MustCompile(`\[(?:[^\]]*)\]`)
	// A URL whose host ends in such a label is an IPv4 address, never a name.
	numericLabel = regexp.MustCompile(`^(?:[0-9]+|0x[0-9a-f]*)$`)
)

// nameSet is a host name whose labels may hold * and [a-z].
type nameSet struct{ name string }

// splitLabels gives the labels of a name or IPv4 pattern, in ASCII and well formed.
func splitLabels(host string) ([]string, error) {
	labels := strings.Split(strings.TrimSuffix(host, "."), ".")
	for i, label := range labels {
		if strings.ContainsFunc(label, func(r rune) bool { return r > unicode.MaxASCII }) {
			ascii, err := urlHosts.ToASCII(label)
			if err != nil || isGlob(ascii) {
				return nil, fmt.Errorf("%q is not a valid international label, which can hold no wildcard", label)
			}
			labels[i] = ascii
		}
		if err := checkLabel(labels[i]); err != nil {
			return nil, err
		}
	}
	return labels, nil
}

func checkLabel(label string) error {
	switch {
	case label == "":
		return errors.New("it has an empty label; for subdomains write *.example.com")
	case len(label) > maxLabelBytes:
		return fmt.Errorf("a label is longer than %d bytes", maxLabelBytes)
	case !labelSyntax.MatchString(label):
		return fmt.Errorf("%q may hold only letters, digits, - and _, * and ranges such as [0-9]", label)
	case label[0] == '-':
		return fmt.Errorf("%q starts with a hyphen", label)
	case strings.Contains(label, "**"):
		return errors.New("** is not supported: * stands for one label, so write *.*.example.com for two")
	case strings.Count(label, "*") > maxStars:
		return fmt.Errorf("%q has more than %d wildcards", label, maxStars)
	}
	for _, class := range charClass.FindAllString(label, -1) {
		if _, err := regexp.Compile(class); err != nil || globMatches(class, "=") {
			return fmt.Errorf("the range %s must run upwards, within the digits or within the letters", class)
		}
	}
	return nil
}

func isGlob(text string) bool { return strings.ContainsAny(text, "*[") }

func globMatches(glob, text string) bool {
	matched, _ := path.Match(glob, text) // checkLabel has vouched for the syntax
	return matched
}

func parseName(labels []string) (hostSet, error) {
	name := strings.Join(labels, ".")
	if name == "*" {
		return nil, errors.New("it has no name before the final dot; * alone stands for any host")
	}
	if len(name) > maxNameBytes {
		return nil, fmt.Errorf("the name is longer than %d bytes", maxNameBytes)
	}
	if numericLabel.MatchString(labels[len(labels)-1]) {
		return nil, errNotFourParts
	}
	return nameSet{name}, nil
}

func (n nameSet) String() string { return n.name }

func (n nameSet) regexp() string {
	labels := strings.Split(n.name, ".")
	for i, label := range labels {
		if labels[i] = strings.ReplaceAll(label, "*", labelByte+"*"); label == "*" {
			labels[i] = labelByte + "+"
		}
	}
	return strings.Join(labels, `\.`)
}

func (n nameSet) entries() ([]string, bool) {
	if n.name == "unix" || n.name == "vsock" {
		return nil, false // with a port, Deno would read these as other kinds of socket
	}
	labels := strings.Split(n.name, ".")
	for i, label := range slices.Backward(labels) {
		if !isGlob(label) {
			continue
		}
		if i == len(labels)-1 {
			return nil, false
		}
		// Deno's wildcard also covers the apex and any depth.
		return []string{"*." + strings.Join(labels[i+1:], ".")}, false
	}
	return []string{n.name}, true
}
