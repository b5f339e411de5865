package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

var matrix = suite{
	name: "matrix", about: "nine more workloads in two sizes, through every interface, with default settings",
	rounds: 1, duration: 150 * time.Millisecond, markdown: grid,
	rows: func() []row {
		var rows []row
		for _, w := range matrixWorkloads() {
			for _, r := range interfaceRows(w) {
				r.name, r.target = w.name+", "+r.name, timesAtLeast(2)
				rows = append(rows, r)
			}
		}
		return rows
	},
}

// interfaceRows gives a workload's row for each way of calling it, with that way's peers and floor.
func interfaceRows(w *workload) []row {
	ahead := []meter{bareWorker(w, cores, writtenAhead)}
	calls := func(callers int, floor []meter) row {
		return row{name: "Call " + fmt.Sprint(callers), ours: poolCalls(byDefault, w, asValues, callers), floor: floor,
			peers: append(inProcess(w, asValues, callers), piscinaTuned(w, asValues, callers))}
	}
	many := calls(512, ahead)
	inJSON := *w
	if w.binary {
		inJSON.name, inJSON.binary = w.name+" as an array", false
	}
	jsonAhead := bareWorker(&inJSON, cores, writtenAhead)
	return []row{
		calls(1, []meter{bareWorker(w, 1, oneByOne)}),
		calls(8, []meter{bareWorker(w, min(8, cores), feed{calls: max(1, 8/cores)})}),
		many,
		{name: "Batch", ours: poolBatch(byDefault, w, asValues), peers: many.peers, floor: ahead},
		{name: "Stream", ours: poolStream(w), peers: []meter{gojaStream(w), piscinaStream(w)}, floor: []meter{bareWorker(w, 1, resultsOnly)}},
		{name: "structs", ours: poolCalls(byDefault, w, asStructs, crowd), peers: inProcess(w, asStructs, crowd), floor: ahead},
		{name: "--each", ours: runEach(byDefault, w), peers: append(inProcess(w, asJSON, crowd), piscinaTuned(w, asJSON, crowd)), floor: []meter{jsonAhead}},
		// A rule keeps its rows in order, so it and its peers have one worker.
		{name: "query", ours: query(w), peers: inProcess(w, asJSON, 1), floor: []meter{bareWorker(&inJSON, 1, writtenAhead)}},
		{name: "HTTP", ours: httpCalls(w), peers: []meter{httpWorkerCalls(w, crowd)}, floor: []meter{httpEcho(w), jsonAhead}},
		{name: "NATS", ours: natsCalls(w), peers: []meter{natsGoja(w)}, floor: []meter{natsEcho(w), jsonAhead}},
		{name: "MQTT", ours: ruleRate(denopoolHost, w, 1), peers: []meter{ruleRate(ekuiperHost, w, 1)}},
	}
}

// grid lays out rows named "WORKLOAD, COLUMN" with a line for each workload.
func grid(outcomes []outcome) string {
	lines := [][]string{{"Workload"}}
	for _, o := range outcomes {
		workload, column, _ := strings.Cut(o.name, ", ")
		if !slices.Contains(lines[0], column) {
			lines[0] = append(lines[0], column)
		}
		if lines[len(lines)-1][0] != workload {
			lines = append(lines, []string{workload})
		}
		cell := o.ratio()
		switch {
		case o.peer == "":
			cell = o.ours.unit.format(o.value)
		case o.verdict() == atFloor:
			cell += " †"
		case o.verdict() == missed:
			cell = "**" + cell + "**"
		}
		lines[len(lines)-1] = append(lines[len(lines)-1], cell)
	}
	if outcomes[0].target.met == nil {
		return markdownTable(lines)
	}
	return markdownTable(lines) + "\n" + tally(outcomes) + "\n"
}

var floors = suite{
	name: "floors", about: "what V8 and the pipe alone allow, and the rates behind the matrix's ratios",
	rounds: 1, duration: 150 * time.Millisecond, markdown: grid,
	rows: func() []row {
		var rows []row
		for _, w := range append([]*workload{named("add")}, matrixWorkloads()...) {
			rows = append(rows,
				row{name: w.name + ", plain V8", ours: plainV8(w)},
				row{name: w.name + ", bare round trip", ours: bareWorker(w, 1, oneByOne)},
				row{name: w.name + ", Call 1", ours: poolCalls(byDefault, w, asValues, 1)},
				row{name: w.name + ", bare written ahead", ours: bareWorker(w, cores, writtenAhead)},
				row{name: w.name + ", Batch", ours: poolBatch(byDefault, w, asValues)})
		}
		return rows
	},
}
