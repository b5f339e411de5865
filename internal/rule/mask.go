package rule

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const mask = "******"

var (
	secretSetting = regexp.MustCompile(`(?i)^(password|privateKeyRaw|token)$`)
	secretHeader  = regexp.MustCompile(`(?i)auth|token|key|secret|password|cookie|signature`)
	urlPassword   = regexp.MustCompile(`^((?:[^:/]+://)?[^:/@]*:)[^/]*(@)`)
	urlSecret     = regexp.MustCompile(`(?i)([?&][^=&]*(?:auth|token|key|secret|password|sig)[^=&]*=)[^&]+`)
)

// Mask hides the secrets in the JSON of a rule or of settings. It is for describing: an export needs them.
func Mask(data []byte) []byte {
	document, changed := decodeExactly(data), false
	for _, d := range destinations(document) {
		for _, f := range d.fields {
			if text := masked(f.parent, f.name, f.text); text != f.text {
				f.set(text)
				changed = true
			}
		}
	}
	if !changed {
		return data
	}
	return encodeExactly(document)
}

// Unmask puts the stored secrets back where an update still carries what Mask
// made of them. A secret goes only to the address that it was stored for, and
// a mask that stands for no one secret is an error. Stored may be empty.
func Unmask(update, stored []byte) ([]byte, error) {
	document, changed := decodeExactly(update), false
	before, after := destinations(decodeExactly(stored)), destinations(document)
	for i, d := range after {
		var origins []*destination
		if len(before) == len(after) && d.looksLike(before[i]) {
			origins = before[i : i+1]
		} else {
			origins = d.origins(before)
		}
		for _, f := range d.fields {
			if !strings.Contains(f.text, mask) || !isSecret(f.parent, f.name) && !isAddress(f.name) {
				continue
			}
			secret, found := f.secret(origins)
			if !found {
				return nil, fmt.Errorf("%.100q holds the mask %s, which matches no single secret stored for that server or url: send the real value", f.name, mask)
			}
			f.set(secret)
			changed = true
		}
	}
	if !changed {
		return update, nil
	}
	return encodeExactly(document), nil
}

func isSecret(parent, name string) bool {
	return secretSetting.MatchString(name) || strings.EqualFold(parent, "headers") && secretHeader.MatchString(name)
}

func isAddress(name string) bool {
	return strings.EqualFold(name, "server") || strings.EqualFold(name, "url")
}

func masked(parent, name, text string) string {
	switch {
	case text == "":
		return text
	case isSecret(parent, name):
		return mask
	case isAddress(name):
		return urlSecret.ReplaceAllString(urlPassword.ReplaceAllString(text, "${1}"+mask+"${2}"), "${1}"+mask)
	}
	return text
}

// destination is the strings of one action, or those of a document outside its actions.
type destination struct {
	kind   string
	fields []field
	// actual and shown are the strings before and after masking. Address is those shown that say where secrets go.
	actual, shown, address map[place]string
}

type place struct{ parent, name string }

type field struct {
	place
	text string
	set  func(string)
}

func destinations(document any) (all []*destination) {
	open := func(kind string) *destination {
		d := &destination{kind: kind, actual: map[place]string{}, shown: map[place]string{}, address: map[place]string{}}
		all = append(all, d)
		return d
	}
	root := open("")
	object, _ := document.(map[string]any)
	for name, value := range object {
		actions, isList := value.([]any)
		if !isList || !strings.EqualFold(name, "actions") {
			root.collect(place{"", name}, value, func(text string) { object[name] = text })
			continue
		}
		for _, entry := range actions {
			kinds, _ := entry.(map[string]any)
			for _, kind := range slices.Sorted(maps.Keys(kinds)) {
				open(kind).collect(place{name, kind}, kinds[kind], func(text string) { kinds[kind] = text })
			}
		}
	}
	return all
}

func (d *destination) collect(at place, value any, set func(string)) {
	switch value := value.(type) {
	case string:
		d.fields = append(d.fields, field{at, value, set})
		d.actual[at], d.shown[at] = value, masked(at.parent, at.name, value)
		if isAddress(at.name) || strings.EqualFold(at.name, "resourceId") {
			d.address[at] = d.shown[at]
		}
	case map[string]any:
		for name, item := range value {
			d.collect(place{at.name, name}, item, func(text string) { value[name] = text })
		}
	case []any:
		for i, item := range value {
			d.collect(at, item, func(text string) { value[i] = text })
		}
	}
}

func (d *destination) looksLike(other *destination) bool {
	return d.kind == other.kind && maps.Equal(d.shown, other.shown)
}

// origins returns what d may have been made from: those that look just like it, or else those with its address.
func (d *destination) origins(stored []*destination) []*destination {
	var alike, sameAddress []*destination
	for _, other := range stored {
		if d.looksLike(other) {
			alike = append(alike, other)
		} else if d.kind == other.kind && maps.Equal(d.address, other.address) {
			sameAddress = append(sameAddress, other)
		}
	}
	if alike != nil {
		return alike
	}
	return sameAddress
}

// secret returns what the field's mask stands for, if the origins agree on it.
func (f field) secret(origins []*destination) (secret string, found bool) {
	for _, origin := range origins {
		if origin.shown[f.place] != f.text {
			continue
		}
		if found && secret != origin.actual[f.place] {
			return "", false
		}
		secret, found = origin.actual[f.place], true
	}
	return secret, found
}

func encodeExactly(document any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(document) // it came from JSON
	return bytes.TrimSpace(out.Bytes())
}

// decodeExactly keeps numbers as written, and gives nil for what is not JSON.
func decodeExactly(data []byte) (document any) {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	decoder.UseNumber()
	_ = decoder.Decode(&document)
	return document
}
