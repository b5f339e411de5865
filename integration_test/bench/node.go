package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
)

const peersDir = "integration_test/bench/peers/"

// A job is a measurement for the programs in peers/ to make. They time and check it themselves.
type job map[string]any

func (l *lab) submit(c *child, w *workload, extra job) error {
	j := job{
		"source": w.script.source, "func": w.fn, "args": w.raw, "binary": w.binary, "want": w.want, "throws": w.throws,
		"callers": 1, "workers": cores, "tasksPerWorker": 1,
		"warmUp": l.warmUp.Milliseconds(), "duration": l.span.Milliseconds(),
	}
	maps.Copy(j, extra)
	return json.NewEncoder(c.in).Encode(j)
}

func answerOf(c *child) (float64, error) {
	var answer struct {
		Value float64
		Error string
	}
	line, err := c.out.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &answer)
	}
	if answer.Error != "" {
		return 0, errors.New(answer.Error)
	}
	return answer.Value, c.explain(err)
}

func (l *lab) askNode(w *workload, j job) (float64, error) {
	node, err := shared(l, "node", func() (*child, error) { return l.start(exec.Command("node", peersDir+"node.js")) })
	if err != nil {
		return 0, err
	}
	if err := l.submit(node, w, j); err != nil {
		return 0, node.explain(err)
	}
	return answerOf(node)
}

func nodePeer(label string, w *workload, u unit, j job) meter {
	return meter{label, fmt.Sprint(w.name, j), u, func(l *lab) (float64, error) { return l.askNode(w, j) }}
}

// piscinaCalls gives piscina one thread for each core.
func piscinaCalls(w *workload, s shape, callers int) meter {
	return nodePeer("piscina", w, perSecond, job{"peer": "piscina", "json": s == asJSON, "callers": callers})
}

// piscinaTuned also raises concurrentTasksPerWorker. That is about twice as quick, but a slow task then holds up
// those behind it, and a crash loses them.
func piscinaTuned(w *workload, s shape, callers int) meter {
	j := job{"peer": "piscina", "json": s == asJSON, "callers": callers, "tasksPerWorker": 256}
	return nodePeer("piscina, tuned", w, perSecond, j)
}

func piscinaStream(w *workload) meter {
	return nodePeer("piscina", w, perSecond, job{"peer": "piscinaStream", "items": streamItems})
}

// httpWorkerCalls gives deno-http-worker one process for each core.
func httpWorkerCalls(w *workload, callers int) meter {
	return nodePeer("deno-http-worker", w, perSecond, job{"peer": "httpWorker", "callers": callers})
}
