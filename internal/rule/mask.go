package rule

import (
	"bytes"
	"encoding/json"
	"regexp"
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
	return rewrite(data, nil, func(parent, name, text, _ string) string { return masked(parent, name, text) })
}

// Unmask puts the stored secrets back where an update still carries what Mask made of them.
func Unmask(update, stored []byte) []byte {
	return rewrite(update, stored, func(parent, name, text, old string) string {
		if text == masked(parent, name, old) {
			return old
		}
		return text
	})
}

func masked(parent, name, text string) string {
	switch {
	case text == "":
		return text
	case secretSetting.MatchString(name), strings.EqualFold(parent, "headers") && secretHeader.MatchString(name):
		return mask
	case strings.EqualFold(name, "server"), strings.EqualFold(name, "url"):
		return urlSecret.ReplaceAllString(urlPassword.ReplaceAllString(text, "${1}"+mask+"${2}"), "${1}"+mask)
	}
	return text
}

// rewrite passes each string of a document to replace, with the string at the
// same place in another. A document with no change keeps its layout.
func rewrite(data, other []byte, replace func(parent, name, text, other string) string) []byte {
	changed := false
	var visit func(parent, name string, value, other any) any
	visit = func(parent, name string, value, other any) any {
		switch value := value.(type) {
		case string:
			counterpart, _ := other.(string)
			text := replace(parent, name, value, counterpart)
			changed = changed || text != value
			return text
		case map[string]any:
			counterpart, _ := other.(map[string]any)
			for key, item := range value {
				value[key] = visit(name, key, item, counterpart[key])
			}
		case []any:
			counterpart, _ := other.([]any)
			counterpart = append(counterpart, make([]any, len(value))...)
			for i, item := range value {
				value[i] = visit(parent, name, item, counterpart[i])
			}
		}
		return value
	}
	document := visit("", "", decodeExactly(data), decodeExactly(other))
	if !changed {
		return data
	}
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
