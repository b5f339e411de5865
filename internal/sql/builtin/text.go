package builtin

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/denopool/denopool/internal/sql/datum"
)

var textFunctions = map[string]Scalar{
	"concat":      scalar("any...", func(args []any) (any, error) { return join(args, "") }),
	"endswith":    binary("text text", strings.HasSuffix).orElse(false),
	"format":      scalar("number int", formatNumber),
	"indexof":     binary("text text", indexOf).orElse(int64(-1)),
	"length":      unary("value", length).orElse(int64(0)),
	"lower":       unary("text", strings.ToLower),
	"lpad":        pad(func(text, spaces string) string { return spaces + text }),
	"ltrim":       unary("text", func(s string) string { return strings.TrimLeftFunc(s, unicode.IsSpace) }),
	"numbytes":    unary("text", func(s string) int64 { return int64(len(s)) }).orElse(int64(0)),
	"reverse":     unary("text", reverse),
	"rpad":        pad(func(text, spaces string) string { return text + spaces }),
	"rtrim":       unary("text", func(s string) string { return strings.TrimRightFunc(s, unicode.IsSpace) }),
	"split_value": scalar("text text int", splitValue),
	"startswith":  binary("text text", strings.HasPrefix).orElse(false),
	"substring":   scalar("text int int?", substring),
	"trim":        unary("text", strings.TrimSpace),
	"upper":       unary("text", strings.ToUpper),

	"regexp_matches": binary("text regexp", func(s string, r *regexp.Regexp) bool { return r.MatchString(s) }).orElse(false),
	"regexp_substr":  binary("text regexp", func(s string, r *regexp.Regexp) string { return r.FindString(s) }),
	"regexp_replace": scalar("text regexp text", replace),
}

func join(values []any, separator string) (any, error) {
	var text strings.Builder
	for i, value := range values {
		if i > 0 {
			text.WriteString(separator)
		}
		if text.WriteString(datum.Text(value)); text.Len() > maxTextBytes {
			return nil, errTextTooLong
		}
	}
	return text.String(), nil
}

func formatNumber(args []any) (any, error) {
	places := args[1].(int64)
	if places < 0 || places > maxPlaces {
		return nil, datum.Mismatch("0 to 308 decimal places", places)
	}
	return strconv.FormatFloat(args[0].(float64), 'f', int(places), 64), nil
}

// indexOf counts characters, as length and substring do.
func indexOf(text, part string) int64 {
	before, _, found := strings.Cut(text, part)
	if !found {
		return -1
	}
	return int64(utf8.RuneCountInString(before))
}

func length(value any) int64 {
	switch v := value.(type) {
	case []any:
		return int64(len(v))
	case []byte:
		return int64(len(v))
	case map[string]any:
		return int64(len(v))
	}
	return int64(utf8.RuneCountInString(datum.Text(value)))
}

func pad(attach func(text, spaces string) string) Scalar {
	return scalar("text int", func(args []any) (any, error) {
		switch count := args[1].(int64); {
		case count < 0:
			return nil, datum.Mismatch("a count of spaces", count)
		case count > maxTextBytes:
			return nil, errTextTooLong
		default:
			return attach(args[0].(string), strings.Repeat(" ", int(count))), nil
		}
	})
}

func reverse(text string) string {
	characters := []rune(text)
	slices.Reverse(characters)
	return string(characters)
}

func splitValue(args []any) (any, error) {
	return element(strings.Split(args[0].(string), args[1].(string)), args[2])
}

func substring(args []any) (any, error) {
	text, from := args[0].(string), args[1].(int64)
	to := optional(args, 2, max(from, int64(len(text))))
	if from < 0 || to < from {
		return nil, errors.New("the start must not be negative, nor after the end")
	}
	text = text[offsetOf(text, from):]
	return text[:offsetOf(text, to-from)], nil
}

// offsetOf gives the bytes that the first characters of a text take.
func offsetOf(text string, characters int64) int {
	for offset := range text {
		if characters--; characters < 0 {
			return offset
		}
	}
	return len(text)
}

func replace(args []any) (any, error) {
	text, pattern, replacement := args[0].(string), args[1].(*regexp.Regexp), args[2].(string)
	// Counting the matches is worth it only when the result could be too long.
	if most := maxTextBytes / max(len(replacement), 1); len(text) > most && len(pattern.FindAllStringIndex(text, most+1)) > most {
		return nil, errTextTooLong
	}
	return pattern.ReplaceAllString(text, replacement), nil
}
