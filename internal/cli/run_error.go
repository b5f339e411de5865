package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/denopool/denopool/internal/bundle"
	"github.com/denopool/denopool/pool"
)

// How much of a long source line, such as a minified one, is shown on each side of the fault.
const excerptReach = 70

// withSourceLine adds to a script's error the offending line, the stack, its fields and its causes.
// scripts are the files that the user named.
func withSourceLine(err error, scripts ...string) error {
	failure, ok := errors.AsType[*pool.RuntimeError](err)
	if !ok {
		return err
	}
	var details strings.Builder
	// A script can forge its stack, so only files of code are quoted.
	if bundle.IsCode(failure.File) || slices.Contains(scripts, failure.File) {
		details.WriteString(excerpt(failure.File, failure.Line, failure.Column))
	}
	for level := failure; level != nil; level = level.Cause {
		if level != failure {
			details.WriteString("\ncaused by: " + strings.TrimPrefix(level.Name+": "+level.Message, ": "))
		}
		if start := strings.Index(level.Stack, "\n    at "); start >= 0 {
			details.WriteString(level.Stack[start:])
		}
		for _, name := range slices.Sorted(maps.Keys(level.Fields)) {
			if text := fmt.Sprint(level.Fields[name]); text != level.Message {
				fmt.Fprintf(&details, "\n    %s: %.200s", name, text)
			}
		}
	}
	return fmt.Errorf("%w%s", err, details.String())
}

// excerpt quotes a line of a file. A pipe cannot be read twice.
func excerpt(path string, line, column int) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := readText(path) // an unreadable file has no such line
	return quoteLine(string(text), line, column)
}

// quoteLine gives a line of text, with a mark under the column, which counts UTF-16 units as V8 does.
func quoteLine(text string, line, column int) string {
	lines := strings.Split(text, "\n")
	if line < 1 || line > len(lines) {
		return ""
	}
	units := utf16.Encode([]rune(strings.ReplaceAll(strings.TrimRight(lines[line-1], "\r"), "\t", " ")))
	at := min(max(column-1, 0), len(units))
	before := string(utf16.Decode(units[max(at-excerptReach, 0):at]))
	after := string(utf16.Decode(units[at:min(at+excerptReach, len(units))]))
	return fmt.Sprintf("\n%5d | %s%s\n      | %*s^", line, before, after, len([]rune(before)), "")
}
