package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/denopool/denopool/pool/admin"
)

var server = suite{
	name: "server", about: "denopool serve over HTTP with 64 connections, start-up, and the cost of statistics",
	rounds: 7, duration: 500 * time.Millisecond,
	rows: func() []row {
		var rows []row
		for _, w := range []*workload{named("add"), named("transform")} {
			rows = append(rows,
				row{name: w.name + ", HTTP", ours: httpCalls(w), peers: []meter{httpWorkerCalls(w, crowd)}, target: timesAtLeast(2)},
				row{name: w.name + ", HTTP", ours: httpCalls(w), peers: []meter{httpEcho(w)}, target: timesAtLeast(0.6)})
		}
		return append(rows,
			row{name: "200 functions in turn", ours: inTurn(200), peers: []meter{inTurn(1).as("one function")}, target: timesAtLeast(0.8)},
			row{name: "start-up with 1,000 functions", ours: startUp, target: atMost(1, seconds)},
			row{name: "add, 64 callers, with statistics", ours: observedAdd(true),
				peers: []meter{observedAdd(false).as("without")}, target: timesAtLeast(0.95)})
	},
}

// importAdders stores so many functions, each a script of its own, and gives their paths.
func importAdders(e endpoint, count int) ([]string, error) {
	scripts := map[string]string{}
	paths := list(count, func(i int) string {
		id := fmt.Sprint("add", i)
		scripts[id] = string(must(json.Marshal(map[string]string{"id": id, "script": "function " + id + "(a, b) { return a + b; }"})))
		return "/call/" + id
	})
	content := must(json.Marshal(map[string]any{"scripts": scripts}))
	return paths, e.request(http.MethodPost, "/data/import?partial=1", map[string]string{"content": string(content)})
}

func inTurn(functions int) meter {
	return meter{"denopool", fmt.Sprint("functions in turn ", functions), perSecond, func(l *lab) (float64, error) {
		e, err := l.sharedServer()
		if err != nil {
			return 0, err
		}
		add := named("add")
		paths, err := shared(l, "adders", func() ([]string, error) { return importAdders(e, 200) })
		if err != nil {
			return 0, err
		}
		l = l.scoped()
		l.warmUp += time.Duration(functions) * 12 * time.Millisecond // each worker loads a function when it first meets it
		return l.httpRate(e.address, paths[:functions], add.list, add.resultCheck)
	}}
}

var startUp = meter{"denopool", "start-up", seconds, func(l *lab) (float64, error) {
	scope := l.scoped()
	defer scope.cleanUp()
	data, err := shared(l, "1,000 functions", func() (string, error) {
		defer scope.cleanUp()
		data, err := l.tempDir()
		if err != nil {
			return "", err
		}
		e, err := scope.serve(data)
		if err == nil {
			_, err = importAdders(e, 1000)
		}
		return data, err
	})
	if err != nil {
		return 0, err
	}
	start := time.Now()
	e, err := scope.serve(data)
	if err != nil {
		return 0, err
	}
	return time.Since(start).Seconds(), e.request(http.MethodPost, "/call/add999", named("add").raw)
}}

// observedAdd calls add in the library, with or without the statistics that the server keeps.
func observedAdd(statistics bool) meter {
	add := named("add")
	return meter{"denopool", fmt.Sprint("statistics ", statistics), perSecond, func(l *lab) (float64, error) {
		p, err := l.sharedPool(onePerCore, add.script)
		if err != nil {
			return 0, err
		}
		if statistics {
			defer admin.New(p, admin.Options{}).Close()
		}
		return l.callRate(p, add, asValues, crowd)
	}}
}

var scaling = suite{
	name: "scaling", about: "calls over NATS, and what more nodes add",
	rounds: 5, duration: time.Second, page: "docs/scaling.md",
	rows: func() []row {
		nodes := func(count int) meter {
			return meter{"denopool", fmt.Sprint("nodes ", count), perSecond, func(l *lab) (float64, error) {
				l = l.scoped()
				defer l.cleanUp()
				// NATS deals requests at random, so only long queues keep every node busy, and they are slow to drain.
				l.span *= 3
				return natsNodes(l, feature("wait", 50, 50.0), count, 2*crowd*count)
			}}
		}
		add := named("add")
		return []row{
			{name: "add, NATS, 64 callers", ours: natsCalls(add), peers: []meter{natsEcho(add)}, target: timesAtLeast(0.6)},
			{name: "a 50 ms wait, three nodes", ours: nodes(3), peers: []meter{nodes(1).as("one node")}, target: timesAtLeast(2.7)},
		}
	},
}
