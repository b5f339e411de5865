package value

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A message quotes users' keys and data, so each part of it is bounded.
const (
	maxPathSteps   = 16
	maxKeyRunes    = 64
	maxReasonRunes = 300
)

// Error says which part of a value cannot cross, and why.
type Error struct {
	Path   string // such as args[0].items[2], or $.total for a value that is not an argument
	Reason string
}

func (e *Error) Error() string { return e.Path + ": " + e.Reason }

// failure is an Error on its way up. It gathers its path from the inside out, so success pays nothing for paths.
type failure struct {
	reason string
	steps  []string
}

func fail(format string, args ...any) *failure {
	return &failure{reason: clip(fmt.Sprintf(format, args...), maxReasonRunes)}
}

func tooLarge(l Limits) *failure {
	return fail("too large: the limit is %d bytes", l.MaxBytes)
}

func tooDeep(l Limits) *failure {
	return fail("nested too deep: the depth limit is %d", l.MaxDepth)
}

func (f *failure) atIndex(i int) *failure {
	f.steps = append(f.steps, "["+strconv.Itoa(i)+"]")
	return f
}

var identifier = regexp.MustCompile(`^[A-Za-z_$][\w$]*$`)

func (f *failure) atKey(key string) *failure {
	key = clip(key, maxKeyRunes)
	if identifier.MatchString(key) {
		f.steps = append(f.steps, "."+key)
	} else {
		f.steps = append(f.steps, "["+strconv.Quote(key)+"]")
	}
	return f
}

func (f *failure) from(root string) error {
	slices.Reverse(f.steps)
	if len(f.steps) > maxPathSteps {
		f.steps = append(f.steps[:maxPathSteps], "...")
	}
	return &Error{Path: root + strings.Join(f.steps, ""), Reason: f.reason}
}

func clip(text string, runes int) string {
	for i := range text {
		if runes--; runes < 0 {
			return text[:i] + "..."
		}
	}
	return text
}
