package cli

import (
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

const (
	columnGap = "  "
	// A name is cut to these widths before any column is dropped, and after all that can be are.
	roomyName, tightName = 24, 8
	// minNoteWidth is the least room in which a note is worth showing beside its row.
	minNoteWidth = 40
)

type column struct {
	title string
	// number aligns the column right, and keeps it from being cut.
	number bool
	// drop orders the columns that a narrow terminal goes without: highest first, 0 never.
	drop int

	width int
	cells []string
}

// table lays out rows for a given width.
type table struct {
	columns []column
	// A row's note is long text: it goes in a last column if there is room, and else under the row.
	noteTitle string
	notes     []string
}

func (t *table) add(note string, cells ...string) {
	t.notes = append(t.notes, printable(note))
	for i, cell := range cells {
		t.columns[i].cells = append(t.columns[i].cells, printable(cell))
	}
}

// render returns the heading, and the lines of each row.
func (t *table) render(width int) (heading string, rows [][]string) {
	columns := t.fit(width)
	line := func(cell func(column) string) string {
		var cells []string
		for _, c := range columns {
			pad := runewidth.FillRight
			if c.number {
				pad = runewidth.FillLeft
			}
			cells = append(cells, pad(cut(cell(c), c.width), c.width))
		}
		return strings.Join(cells, columnGap)
	}
	finish := func(text string) string { return cut(strings.TrimRight(text, " "), width) }

	notesBeside := width-totalWidth(columns)-len(columnGap) >= minNoteWidth
	heading = line(func(c column) string { return c.title })
	if notesBeside {
		heading += columnGap + t.noteTitle
	}
	for i, note := range t.notes {
		text := line(func(c column) string { return c.cells[i] })
		if notesBeside || note == "" {
			rows = append(rows, []string{finish(text + columnGap + note)})
		} else {
			rows = append(rows, []string{finish(text), finish("  └ " + note)})
		}
	}
	return finish(heading), rows
}

// fit chooses the columns to show, and their widths.
func (t *table) fit(width int) []column {
	columns := slices.Clone(t.columns)
	for i := range columns {
		c := &columns[i]
		c.width = len(c.title)
		for _, cell := range c.cells {
			c.width = max(c.width, runewidth.StringWidth(cell))
		}
	}
	narrowNames := func(least int) {
		for i := range columns {
			if c := &columns[i]; !c.number && c.width > least {
				c.width = max(least, c.width-max(totalWidth(columns)-width, 0))
			}
		}
	}
	narrowNames(roomyName)
	for totalWidth(columns) > width {
		least := slices.MaxFunc(columns, func(a, b column) int { return a.drop - b.drop })
		if least.drop == 0 {
			break
		}
		columns = slices.DeleteFunc(columns, func(c column) bool { return c.title == least.title })
	}
	narrowNames(tightName)
	return columns
}

func totalWidth(columns []column) int {
	total := len(columnGap) * (len(columns) - 1)
	for _, c := range columns {
		total += c.width
	}
	return total
}

func cut(text string, width int) string {
	return runewidth.Truncate(text, width, "…")
}
