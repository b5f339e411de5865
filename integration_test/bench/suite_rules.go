package main

import (
	"errors"
	"fmt"
	"time"
)

var rules = suite{
	name: "rules", about: "a script in a SQL rule, from MQTT to MQTT",
	rounds: 3, duration: time.Second,
	rows: func() []row {
		add := named("add")
		versus := func(name string, t target, on func(ruleHost) meter) row {
			return row{name: name, ours: on(denopoolHost), peers: []meter{on(ekuiperHost)}, target: t}
		}
		rate := func(w *workload, qos byte, ratio float64) row {
			r := versus(fmt.Sprintf("%s, QoS %d", w.name, qos), timesAtLeast(ratio), func(h ruleHost) meter { return ruleRate(h, w, qos) })
			if qos == 1 {
				r.floors = []floor{{mqttRelay(w)}}
			}
			return r
		}
		onAdd := func(name string, t target, qos byte, u unit, measure func(*lab, *liveRule) (float64, error)) row {
			return versus(name, t, func(h ruleHost) meter { return ruleMeter(h, add, qos, name, u, measure) })
		}
		within2ms := target{"≤ peer + 2ms", func(ours, peer float64) bool { return ours <= peer+0.002 }}
		return []row{
			// Memory comes first: once the suite's own server runs, it takes a share of the binaries' pages.
			{name: "memory with one rule", ours: ruleMemory(1), target: atMost(80e6, byteCount)},
			{name: "memory for each further rule, up to 50", ours: ruleMemory(50), target: atMost(15e6, byteCount)},
			rate(add, 0, 1),
			onAdd("add, QoS 0, CPU time per message", timesAtMost(0.5), 0, seconds, cpuPerMessage),
			rate(add, 1, 3),
			rate(named("transform"), 1, 3),
			rate(named("modbus"), 1, 10),
			onAdd("lost of 100,000 flat out, QoS 1", atMost(0, plainNumber), 1, plainNumber, lostInBurst),
			onAdd("p99 at 100 messages a second", within2ms, 1, seconds, quietLatency),
		}
	},
}

func cpuPerMessage(l *lab, r *liveRule) (float64, error) {
	before, beforeErr := footprintOf(r.host.pid)
	_, results, err := r.steady(l)
	after, afterErr := footprintOf(r.host.pid)
	return (after.cpuSeconds - before.cpuSeconds) / float64(results), errors.Join(err, beforeErr, afterErr)
}

func lostInBurst(_ *lab, r *liveRule) (float64, error) {
	const burst = 100_000
	published := make(chan error, 1)
	go func() { published <- r.publish(burst) }()
	results, err := r.drain(burst, quietPeriod)
	return float64(burst - results), errors.Join(err, <-published)
}

func quietLatency(l *lab, r *liveRule) (float64, error) {
	const interval = 10 * time.Millisecond
	times := make([]float64, max(200, 2*l.span/interval))
	for i := range times {
		start := time.Now()
		if err := errors.Join(r.publish(1), r.result(quietPeriod)); err != nil {
			return 0, err
		}
		times[i] = time.Since(start).Seconds()
		time.Sleep(interval - time.Since(start))
	}
	return quantile(times, 0.99), nil
}

// ruleMemory gives the proportional memory of a fresh server and its workers with one rule that has been busy,
// or, for more rules, what each further one adds.
func ruleMemory(count int) meter {
	return meter{"denopool", fmt.Sprint("memory of rules ", count), byteCount, func(l *lab) (float64, error) {
		l = l.scoped()
		defer l.cleanUp()
		broker, err := l.sharedBroker()
		if err != nil {
			return 0, err
		}
		e, err := denopoolHost.open(l, named("add"), broker)
		if err != nil {
			return 0, err
		}
		var withOne footprint
		for i := range count {
			r, err := l.startRule(e, broker, named("add"), 1)
			if err == nil && i == 0 {
				if _, _, err = r.steady(l); err == nil {
					withOne, err = footprintOf(e.pid)
				}
			}
			if err != nil {
				return 0, err
			}
		}
		if count == 1 {
			return withOne.proportional, nil
		}
		withAll, err := footprintOf(e.pid)
		return (withAll.proportional - withOne.proportional) / float64(count-1), err
	}}
}
