package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/denopool/denopool/pool/admin"
)

const (
	unlimited  = math.MaxInt32
	labelWidth = 10
	// terminalFunctions keeps the summary on the screen when there are many functions.
	terminalFunctions = 20

	bold, red, green, cyan = "1", "1;31", "1;32", "36"
)

// view draws reports for a terminal of some size, or in full for a pipe.
type view struct {
	width, height int
	terminal      bool
	color         bool
	trends        bool
	now           time.Time
}

func newView(out io.Writer) view {
	v := view{width: unlimited, height: unlimited, now: time.Now()}
	if file, ok := out.(*os.File); ok {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 && height > 0 && os.Getenv("TERM") != "dumb" {
			v.width, v.height, v.terminal, v.color = width, height, true, os.Getenv("NO_COLOR") == ""
		}
	}
	return v
}

func (v view) paint(style, text string) string {
	if !v.color {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// reports draws each pool in its share of the view. Several get an overview
// first, because a screen may have room for little else.
func (v view) reports(found reports) []string {
	var unhealthy, healthy []string
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if found[name].Healthy {
			healthy = append(healthy, name)
		} else {
			unhealthy = append(unhealthy, name)
		}
	}
	names := slices.Concat(unhealthy, healthy)
	var lines []string
	if len(names) > 1 {
		lines, v.trends = v.nodeTable(names, found), false
	}
	v.height = (v.height - len(lines)) / len(names)
	for _, name := range names {
		lines = slices.Concat(lines, []string{""}, v.report(name, found[name]))
	}
	return lines[1:]
}

func (v view) nodeTable(names []string, found reports) []string {
	t := table{columns: []column{
		{title: "NODE"}, {title: "HEALTH"}, {title: "BUSY", number: true, drop: 3}, {title: "IDLE", number: true, drop: 4},
		{title: "WAITING", number: true, drop: 1}, {title: "CALLS/S", number: true},
		{title: "FAILED", number: true, drop: 2}, {title: "P99", number: true, drop: 5},
	}}
	for _, name := range names {
		s := found[name].Summary
		health, _ := verdict(found[name])
		t.add("", name, health, formatCount(s.Busy), formatCount(s.Idle), formatCount(s.Queued),
			formatRate(s.CallsPerSecond), formatCount(s.Errors), formatSeconds(s.P99Seconds))
	}
	return v.table(&t, v.height, unlimited)
}

func verdict(r admin.Report) (text, style string) {
	if r.Healthy {
		return "healthy", green
	}
	return "UNHEALTHY", red
}

// report draws one pool in about as many lines as the view is high.
func (v view) report(source string, r admin.Report) []string {
	lines := v.summary(source, r)
	if v.trends {
		lines = append(lines, v.graphs(r.History)...)
	}
	room := v.height - len(lines)
	functions := v.functionTable(r.Functions, max(room/2, room-len(r.Workers)-2))
	return slices.Concat(lines, v.workerTable(r.Workers, room-len(functions)), functions)
}

func (v view) summary(source string, r admin.Report) []string {
	s := r.Summary
	health, style := verdict(r)
	lines := v.labelled(style, health, source, "Deno "+s.DenoVersion)
	for _, problem := range r.Problems {
		lines = append(lines, v.wrapped(red, "problem", " ", strings.Fields(problem))...)
	}

	workers := []string{fmt.Sprintf("%d busy", s.Busy), fmt.Sprintf("%d idle", s.Idle)}
	if s.Reserved > 0 {
		workers = append(workers, fmt.Sprintf("%d reserved", s.Reserved))
	}
	if s.Starting > 0 {
		workers = append(workers, fmt.Sprintf("%d starting", s.Starting))
	}
	queue, latency := []string{formatCount(s.Queued) + " waiting"}, []string{"no calls in the last minute"}
	if s.P99Seconds > 0 {
		queue = append(queue, "p99 wait "+formatSeconds(s.QueueP99Seconds))
		latency = []string{"p50 " + formatSeconds(s.P50Seconds), "p99 " + formatSeconds(s.P99Seconds) + " in the last minute"}
	}
	var restarts []string
	for _, cause := range slices.Sorted(maps.Keys(s.Restarts)) {
		if n := s.Restarts[cause]; n > 0 {
			restarts = append(restarts, cause+" "+formatCount(n))
		}
	}
	if len(restarts) == 0 {
		restarts = []string{"none"}
	}
	return slices.Concat(lines,
		v.labelled(bold, "workers", append(workers, fmt.Sprintf("limit %d", s.MaxWorkers))...),
		v.labelled(bold, "queue", queue...),
		v.labelled(bold, "calls", formatRate(s.CallsPerSecond)+"/s", formatCount(s.Calls)+" in all", formatCount(s.Errors)+" failed"),
		v.labelled(bold, "latency", latency...),
		v.labelled(bold, "restarts", restarts...))
}

func (v view) labelled(style, label string, facts ...string) []string {
	return v.wrapped(style, label, ", ", facts)
}

// wrapped lists parts after a label, on as many lines as they need.
func (v view) wrapped(style, label, separator string, parts []string) []string {
	room := max(v.width-labelWidth, 1)
	var lines []string
	for _, part := range parts {
		part = cut(printable(part), room)
		if last := len(lines) - 1; last >= 0 && runewidth.StringWidth(lines[last]+separator+part) <= room {
			lines[last] += separator + part
		} else {
			lines = append(lines, part)
		}
	}
	for i := range lines {
		lines[i] = v.paint(style, runewidth.FillRight(label, labelWidth)) + lines[i]
		label = ""
	}
	return lines
}

func (v view) graphs(history []admin.Sample) []string {
	const peakWidth = len("  peak 1,000,000")
	history = history[max(len(history)-max(v.width-labelWidth-peakWidth, 0), 0):]
	if len(history) == 0 {
		return nil
	}
	graph := func(label string, format func(float64) string, value func(admin.Sample) float64) string {
		values := make([]float64, len(history))
		for i, sample := range history {
			values[i] = value(sample)
		}
		return v.paint(bold, runewidth.FillRight(label, labelWidth)) + v.paint(cyan, sparkline(values)) +
			"  peak " + format(slices.Max(values))
	}
	return []string{
		"",
		graph("calls/s", formatCount, func(s admin.Sample) float64 { return float64(s.Calls) }),
		graph("errors/s", formatCount, func(s admin.Sample) float64 { return float64(s.Errors) }),
		graph("p99", formatSeconds, func(s admin.Sample) float64 { return s.P99Seconds }),
		graph("waiting", formatCount, func(s admin.Sample) float64 { return float64(s.Queued) }),
	}
}

func (v view) workerTable(workers []admin.Worker, room int) []string {
	t := table{columns: []column{
		{title: "ID", number: true}, {title: "PID", number: true, drop: 3}, {title: "STATE"}, {title: "TENANT", drop: 4},
		{title: "RUNNING"}, {title: "FOR", number: true}, {title: "EXECUTIONS", number: true, drop: 2},
		{title: "MEMORY", number: true, drop: 1}, {title: "CPU", number: true, drop: 5}, {title: "AGE", number: true, drop: 6},
	}}
	if len(workers)+2 > room {
		// Not all will be shown, and a stuck one must be.
		workers = slices.SortedStableFunc(slices.Values(workers), func(a, b admin.Worker) int {
			return cmp.Compare(b.RunningSeconds, a.RunningSeconds)
		})
	}
	for _, w := range workers {
		running, since := "-", "-"
		if w.Module != "" {
			running, since = functionName(w.Module, w.Func), formatSeconds(w.RunningSeconds)
		}
		memory, cpu := "-", "-"
		if w.MemoryBytes > 0 {
			memory, cpu = humanize.IBytes(uint64(w.MemoryBytes)), formatSeconds(w.CPUSeconds)
		}
		t.add("", strconv.Itoa(w.ID), strconv.Itoa(w.PID), w.State, cmp.Or(w.Tenant, "-"), running, since,
			formatCount(w.Executions), memory, cpu, formatSeconds(math.Round(w.AgeSeconds)))
	}
	return v.table(&t, room, unlimited)
}

func (v view) functionTable(functions []admin.Function, room int) []string {
	t := table{noteTitle: "LAST ERROR", columns: []column{
		{title: "FUNCTION"}, {title: "CALLS", number: true}, {title: "ERRORS", number: true},
		{title: "P50", number: true, drop: 2}, {title: "P99", number: true, drop: 1},
	}}
	for _, f := range functions {
		t.add(v.failure(f.LastError), functionName(f.Module, f.Func), formatCount(f.Calls), formatCount(f.Errors),
			formatSeconds(f.P50Seconds), formatSeconds(f.P99Seconds))
	}
	if v.terminal {
		return v.table(&t, room, terminalFunctions)
	}
	return v.table(&t, room, unlimited)
}

func (v view) failure(f *admin.Failure) string {
	if f == nil {
		return ""
	}
	text := fmt.Sprintf("%s ago, %s: %s", formatSeconds(math.Round(v.now.Sub(f.Time).Seconds())), f.Kind, f.Message)
	if f.Line > 0 {
		text += fmt.Sprintf(" (%s:%d)", f.File, f.Line)
	}
	return text
}

// table draws as many rows as fit in room lines, and says how many it left out.
func (v view) table(t *table, room, maxRows int) []string {
	heading, rows := t.render(v.width)
	if len(rows) == 0 {
		return nil
	}
	lines := []string{"", v.paint(bold, heading)}
	for i, row := range rows {
		needed := len(row) + min(len(rows)-i-1, 1)
		if i == maxRows || len(lines)+needed > room {
			return append(lines, cut(fmt.Sprintf("… and %d more (see --json)", len(rows)-i), v.width))
		}
		lines = append(lines, row...)
	}
	return lines
}

func functionName(module, function string) string {
	if module == "" || function == "" || module == function {
		return cmp.Or(function, module)
	}
	return module + "/" + function
}
