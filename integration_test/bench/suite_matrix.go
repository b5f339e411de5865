package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

var matrix = suite{
	name: "matrix", about: "nine more workloads in two sizes, through every interface, with default settings",
	rounds: 3, duration: 150 * time.Millisecond, markdown: grid,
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
	calls := func(callers int, bare meter) row {
		return row{name: "Call " + fmt.Sprint(callers), ours: poolCalls(byDefault, w, asValues, callers),
			peers:  append(inProcess(w, asValues, callers), piscinaTuned(w, asValues, callers)),
			floors: []floor{{bare, goValues(w, min(callers, cores), w.values)}}}
	}
	ahead := bareWorker(w, cores, writtenAhead)
	many := calls(512, ahead)
	inJSON := *w
	if w.binary {
		inJSON.name, inJSON.binary = w.name+" as an array", false
	}
	jsonAhead := bareWorker(&inJSON, cores, writtenAhead)
	// A rule keeps its rows in order, so it and its peers have one worker.
	inOrder := bareWorker(&inJSON, 1, writtenAhead)
	return []row{
		calls(1, bareWorker(w, 1, oneByOne)),
		calls(8, bareWorker(w, min(8, cores), feed{calls: max(1, 8/cores)})),
		many,
		{name: "Batch", ours: poolBatch(byDefault, w, asValues), peers: many.peers, floors: many.floors},
		{name: "Stream", ours: poolStream(w), peers: []meter{gojaStream(w), piscinaStream(w)},
			floors: []floor{{bareWorker(w, 1, resultsOnly)}, {goValues(w, 1, nil)}}},
		{name: "structs", ours: poolCalls(byDefault, w, asStructs, crowd), peers: inProcess(w, asStructs, crowd), floors: []floor{{ahead}}},
		{name: "--each", ours: runEach(byDefault, w), peers: append(inProcess(w, asJSON, crowd), piscinaTuned(w, asJSON, crowd)), floors: []floor{{jsonAhead}}},
		{name: "query", ours: query(w), peers: inProcess(w, asJSON, 1), floors: []floor{{inOrder}}},
		{name: "HTTP", ours: httpCalls(w), peers: []meter{httpWorkerCalls(w, crowd)}, floors: []floor{{httpEcho(w), jsonAhead}}},
		{name: "NATS", ours: natsCalls(w), peers: []meter{natsGoja(w)}, floors: []floor{{natsEcho(w), jsonAhead}}},
		{name: "MQTT", ours: ruleRate(denopoolHost, w, 1), peers: []meter{ruleRate(ekuiperHost, w, 1)}, floors: []floor{{mqttRelay(w)}, {inOrder}}},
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
		share := fmt.Sprintf(" (%.0f%%)", 100*o.value/o.floorValue)
		switch {
		case o.peer == "":
			cell = o.ours.unit.format(o.value)
		case o.verdict() == atFloor:
			cell += share
		case o.verdict() == missed:
			cell = "**" + cell + "**" + share
		}
		lines[len(lines)-1] = append(lines[len(lines)-1], cell)
	}
	if outcomes[0].target.met == nil {
		return markdownTable(lines)
	}
	return markdownTable(lines) + "\n" + tally(outcomes) + "\n"
}

var floors = suite{
	name: "floors", about: "what V8 and the pipe alone allow, and the rates behind the matrix's ratios", follows: true,
	rounds: 3, duration: 150 * time.Millisecond, markdown: grid,
	rows: func() []row {
		var rows []row
		for _, w := range append([]*workload{named("add")}, matrixWorkloads()...) {
			rows = append(rows,
				row{name: w.name + ", plain V8", ours: plainV8(w)},
				row{name: w.name + ", bare round trip", ours: bareWorker(w, 1, oneByOne)},
				row{name: w.name + ", Call 1", ours: poolCalls(byDefault, w, asValues, 1)},
				row{name: w.name + ", bare written ahead", ours: bareWorker(w, cores, writtenAhead)},
				row{name: w.name + ", Go values", ours: goValues(w, cores, w.values)},
				row{name: w.name + ", Batch", ours: poolBatch(byDefault, w, asValues)})
		}
		return rows
	},
}
