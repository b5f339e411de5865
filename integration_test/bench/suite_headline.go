package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/denopool/denopool/pool"
)

// crowd is the number of callers in a busy program.
const crowd = 64

var headline = suite{
	name: "headline", about: "Call, Batch, start-up and idle cost, with one worker per core",
	rounds: 5, duration: 400 * time.Millisecond, rows: headlineRows,
}

func headlineRows() []row {
	add, transform := named("add"), named("transform")
	var rows []row
	for _, s := range []shape{asValues, asJSON} {
		calls := func(w *workload, callers int, target target, peers ...meter) {
			name := fmt.Sprintf("%s, %s, %s", w.name, callersText(callers), s)
			rows = append(rows, row{name: name, ours: poolCalls(onePerCore, w, s, callers), peers: peers, target: target})
		}
		calls(add, 1, timesAtLeast(2), piscinaCalls(add, s, 1))
		calls(add, crowd, timesAtLeast(5), piscinaCalls(add, s, crowd))
		calls(add, crowd, timesAtLeast(10), httpWorkerCalls(add, crowd))
		for _, w := range []*workload{transform, named("modbus")} {
			calls(w, crowd, timesAtLeast(2), piscinaCalls(w, s, crowd))
			calls(w, crowd, timesAtLeast(2), httpWorkerCalls(w, crowd))
		}
		for i, w := range []*workload{transform, named("modbus"), named("primes")} {
			target, peers := timesAtLeast([]float64{2, 10, 40}[i]), inProcess(w, s, crowd)
			calls(w, crowd, target, peers...)
			rows = append(rows, row{name: fmt.Sprintf("%s, Batch, %s", w.name, s), ours: poolBatch(onePerCore, w, s), peers: peers, target: target})
		}
	}
	// These have no target: they show where the lead is smallest, or lost.
	compare := func(w *workload, peers ...meter) {
		rows = append(rows, row{name: w.name + ", 64 callers, Go values", ours: poolCalls(onePerCore, w, asValues, crowd), peers: peers})
	}
	compare(add, inProcess(add, asValues, crowd)...)
	for _, w := range []*workload{add, transform, named("modbus")} {
		compare(w, piscinaTuned(w, asValues, crowd))
	}
	primes := named("primes")
	compare(primes, piscinaCalls(primes, asValues, crowd), piscinaTuned(primes, asValues, crowd), httpWorkerCalls(primes, crowd))

	return slices.Concat(rows, []row{
		{name: "transform, run --each", ours: runEach(onePerCore, transform),
			peers: []meter{poolBatch(onePerCore, transform, asJSON).as("Batch")}, target: timesAtLeast(0.8)},
		{name: "New to first answer", ours: firstAnswer, peers: []meter{emptyDenoRun}, target: timesAtMost(1.5)},
		// A call that waited for a process to start would take about as long as deno run does.
		{name: "slowest call, MaxExecutions 1,000 at 2,000/s", ours: slowestWhileRecycling, peers: []meter{emptyDenoRun}, target: timesAtMost(0.5)},
		{name: "idle worker, private memory", ours: idleWorker("memory", byteCount, func(_, after footprint) float64 { return after.private }),
			target: atMost(12<<20, byteCount)},
		{name: "idle worker, CPU time", ours: idleWorker("CPU", seconds, func(before, after footprint) float64 { return after.cpuSeconds - before.cpuSeconds }),
			target: atMost(0, seconds)},
	})
}

func callersText(callers int) string {
	if callers == 1 {
		return "1 caller"
	}
	return fmt.Sprint(callers, " callers")
}

// freshAdd starts a pool that lasts until the lab is cleaned up, and makes its first call.
func freshAdd(l *lab, config pool.Config) (*pool.Pool, error) {
	add := named("add")
	p, err := l.newPool(config, add.script)
	if err == nil {
		_, err = l.callStep(funcOf(p, add), add, asValues)()
	}
	return p, err
}

var firstAnswer = meter{"denopool", "first answer", seconds, func(l *lab) (float64, error) {
	l = l.scoped()
	return l.medianTime(func() (time.Duration, error) {
		defer l.cleanUp()
		start := time.Now()
		_, err := freshAdd(l, onePerCore.config())
		return time.Since(start), err
	})
}}

var slowestWhileRecycling = meter{"denopool", "recycling", seconds, func(l *lab) (float64, error) {
	l = l.scoped()
	defer l.cleanUp()
	p, err := freshAdd(l, pool.Config{MaxSize: cores, MaxExecutions: 1000})
	if err != nil {
		return 0, err
	}
	call := l.callStep(funcOf(p, named("add")), named("add"), asValues)
	times, err := paced(4500, time.Second/2000, func() error {
		_, err := call()
		return err
	})
	return quantile(times, 1), err
}}

// idleWorker reads a figure from the footprints of a worker at the two ends of a rest.
func idleWorker(what string, u unit, read func(before, after footprint) float64) meter {
	return meter{"denopool", "idle " + what, u, func(l *lab) (float64, error) {
		l = l.scoped()
		defer l.cleanUp()
		p, err := freshAdd(l, onePerCore.config())
		if err != nil {
			return 0, err
		}
		pid := p.Workers()[0].PID
		time.Sleep(l.warmUp)
		before, err := footprintOf(pid)
		if err != nil {
			return 0, err
		}
		time.Sleep(l.span)
		after, err := footprintOf(pid)
		return read(before, after), err
	}}
}

var crossover = suite{
	name: "crossover", about: "the size of function at which denopool overtakes goja",
	rounds: 1, duration: 300 * time.Millisecond,
	rows: func() []row {
		var rows []row
		for _, callers := range []int{1, crowd} {
			for _, limit := range []int{3, 10, 30, 100, 300} {
				w := newWorkload(fmt.Sprintf("primes(%d)", limit), functionsScript, "primes", fmt.Appendf(nil, "[%d]", limit)).answered()
				rows = append(rows, row{
					name:  w.name + ", " + callersText(callers),
					ours:  poolCalls(onePerCore, w, asValues, callers),
					peers: []meter{gojaCalls(w, asValues, callers)},
				})
			}
		}
		return rows
	},
}
