package datum

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

// The end of the year 9999, past which RFC 3339 cannot write a time.
const maxMillis = 253402300799999

var usualLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", "2006-1-2 15:4:5", "2006-1-2 15:4", "2006-1-2",
	"2006/1/2 15:4:5", "2006/1/2", time.RFC1123Z, time.RFC1123,
}

// Time reads a datetime, milliseconds since 1970, or a string in the given Go
// layout or a usual one. A string that names no zone is in UTC.
func Time(value any, layout string) (time.Time, error) {
	switch v := value.(type) {
	case time.Time:
		return v, nil
	case string:
		if t, err := time.Parse(layout, v); layout != "" && err == nil {
			return t, nil
		}
		for _, usual := range usualLayouts {
			if t, err := time.Parse(usual, v); err == nil {
				return t, nil
			}
		}
	}
	if millis, ok := Float(value); ok && math.Abs(millis) <= maxMillis {
		return time.UnixMilli(int64(millis)).UTC(), nil
	}
	return time.Time{}, Mismatch("a time (milliseconds since 1970, or a date such as 2024-05-01T12:00:00Z)", value)
}

var patternPart = regexp.MustCompile(`'[^']*'|\\.|\.?S+|[Yy]+|M+|d+|E+|H+|h+|m+|s+|X+|[aZzG]|[^\\'.SYyMdEHhmsXaZzG]+|.`)

var layoutParts = map[string]string{
	"yyyy": "2006", "YYYY": "2006", "yy": "06", "YY": "06", "M": "1", "MM": "01", "MMM": "Jan", "MMMM": "January",
	"d": "2", "dd": "02", "EEE": "Mon", "EEEE": "Monday", "HH": "15", "h": "3", "hh": "03", "a": "PM",
	"m": "4", "mm": "04", "s": "5", "ss": "05", "z": "MST", "Z": "-0700", "X": "-07", "XX": "-0700", "XXX": "-07:00",
	"G": "AD",
}

// TimePattern is a Java-style pattern such as yyyy-MM-dd HH:mm:ss.SSS.
type TimePattern []patternItem

type patternItem struct {
	text    string
	literal bool
}

// ParseTimePattern reads a pattern.
func ParseTimePattern(pattern string) (TimePattern, error) {
	var items TimePattern
	for _, part := range patternPart.FindAllString(pattern, -1) {
		item := patternItem{text: part, literal: true}
		switch {
		case layoutParts[part] != "":
			item = patternItem{text: layoutParts[part]}
		case part == "''":
			item.text = "'"
		case part[0] == '\'':
			item.text = strings.Trim(part, "'")
		case part[0] == '\\':
			item.text = part[1:]
		case strings.HasSuffix(part, "S"):
			item = patternItem{text: "." + strings.Repeat("0", strings.Count(part, "S"))}
		case strings.ContainsAny(part[:1], "YyMdEHhmsX"):
			return nil, fmt.Errorf("%s is not a part of a time format", part)
		}
		items = append(items, item)
	}
	return items, nil
}

// Format writes a time.
func (p TimePattern) Format(t time.Time) string {
	var text []byte
	for _, item := range p {
		if item.literal {
			text = append(text, item.text...)
		} else {
			text = t.AppendFormat(text, item.text)
		}
	}
	return string(text)
}

// Layout is the pattern as the time package writes it.
func (p TimePattern) Layout() string {
	var layout strings.Builder
	for _, item := range p {
		layout.WriteString(item.text)
	}
	return layout.String()
}
