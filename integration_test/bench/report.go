package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

const (
	docPath   = "docs/performance.md"
	chartPath = "docs/images/speed.svg"
)

var headings = []string{"Work", "denopool", "Best peer", "Its figure", "Ratio", "Target", "Verdict", "Floor"}

func (o outcome) cells() []string {
	cells := []string{o.name, o.ours.unit.format(o.value), o.peer, "", o.ratio(), o.target.text, string(o.verdict()), ""}
	if o.err != nil {
		return []string{o.name, "", "", "", "", o.target.text, string(failed), ""}
	}
	if o.peer != "" {
		cells[3] = o.ours.unit.format(o.peerValue)
	}
	if o.floorValue > 0 {
		cells[7] = o.ours.unit.format(o.floorValue)
	}
	return cells
}

// startTable prints a suite's heading, and gives the function that prints each row as it is measured.
func startTable(s suite, rows []row) func(outcome) {
	width := len(slices.MaxFunc(rows, func(a, b row) int { return len(a.name) - len(b.name) }).name)
	columns := len(headings)
	if !slices.ContainsFunc(rows, func(r row) bool { return r.floors != nil }) {
		columns--
	}
	widths := []int{-width, 12, -17, 12, 8, -11, -7, 12}
	print := func(cells []string) {
		padded := list(columns, func(i int) string { return fmt.Sprintf("%*s", widths[i], cells[i]) })
		fmt.Println(strings.TrimRight(strings.Join(padded, "  "), " "))
	}
	fmt.Printf("\n%s: %s\n", s.name, s.about)
	if slices.ContainsFunc(rows, func(r row) bool { return r.peers != nil }) {
		print(headings)
	}
	return func(o outcome) {
		print(o.cells())
		if o.err != nil {
			fmt.Fprintln(os.Stderr, "bench:", o.err)
		}
	}
}

// markdownTable takes the headings as its first line, and leaves out columns that are empty below them.
func markdownTable(lines [][]string) string {
	var kept []int
	for i := range lines[0] {
		if slices.ContainsFunc(lines[1:], func(cells []string) bool { return cells[i] != "" }) {
			kept = append(kept, i)
		}
	}
	var table strings.Builder
	for _, cells := range slices.Insert(lines, 1, slices.Repeat([]string{"---"}, len(lines[0]))) {
		fmt.Fprintf(&table, "| %s |\n", strings.Join(list(len(kept), func(i int) string { return cells[kept[i]] }), " | "))
	}
	return table.String()
}

func linePerRow(outcomes []outcome) string {
	lines := [][]string{headings}
	for _, o := range outcomes {
		lines = append(lines, o.cells())
	}
	return markdownTable(lines)
}

func (s suite) path() string { return cmp.Or(s.page, docPath) }

// publish puts a suite's table into the docs. The headline suite also brings the chart and the hardware.
func (l *lab) publish(s suite, outcomes []outcome) error {
	render := s.markdown
	if render == nil {
		render = linePerRow
	}
	if err := rewrite(s.path(), s.name, render(outcomes)); err != nil || s.name != headline.name {
		return err
	}
	return errors.Join(rewrite(docPath, "machine", describeMachine()), os.WriteFile(chartPath, []byte(l.chart()), 0o644))
}

func rewrite(path, section, content string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	doc, err := replaceSection(string(text), section, content)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return os.WriteFile(path, []byte(doc), 0o644)
}

// replaceSection replaces what stands between <!-- bench:NAME --> and the next <!-- /bench -->.
func replaceSection(doc, name, content string) (string, error) {
	open, end := "<!-- bench:"+name+" -->\n", "<!-- /bench -->"
	before, rest, _ := strings.Cut(doc, open)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("no section between %q and %q", open, end)
	}
	return before + open + content + end + after, nil
}

func describeMachine() string {
	processor := runtime.GOARCH
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := fs.CPUInfo(); err == nil {
			processor = cpus[0].ModelName
		}
	}
	version := func(program string) string {
		out, _ := exec.Command(program, "--version").Output()
		return regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(string(out))
	}
	return fmt.Sprintf("Measured on %s: %d cores (%s), %s/%s, Go %s, Deno %s, Node %s.\n", time.Now().Format(time.DateOnly),
		cores, processor, runtime.GOOS, runtime.GOARCH, strings.TrimPrefix(runtime.Version(), "go"), version("deno"), version("node"))
}
