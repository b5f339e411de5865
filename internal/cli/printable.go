package cli

import (
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// printable makes text from a script or a server safe to show on one line of a
// terminal: control characters are spelled out, so they cannot move the
// cursor, reorder the line or pass for further output.
func printable(text string) string {
	return escapeControls(text, "")
}

// printableLines is printable for text that may span lines.
func printableLines(text string) string {
	return escapeControls(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t")
}

func escapeControls(text, kept string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isTerminalControl) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		switch {
		case !isTerminalControl(r) || strings.ContainsRune(kept, r):
			out.WriteRune(r)
		case r == '\n':
			out.WriteString(`\n`)
		default:
			// JSON's spelling, so that JSON stays JSON and keeps its value.
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}

func isTerminalControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
