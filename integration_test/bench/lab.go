package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"
)

var cores = runtime.GOMAXPROCS(0)

// A lab holds the figures measured so far, and the pools and processes that a suite's rows share.
type lab struct {
	options
	ctx       context.Context
	abort     context.CancelCauseFunc
	span      time.Duration // how long each figure is timed
	warmUp    time.Duration
	figures   map[string]figure
	resources map[string]any
	cleanups  []func()
}

type figure struct {
	samples []float64
	err     error
}

func (l *lab) runSuite(s suite) []outcome {
	rows := slices.DeleteFunc(s.rows(), func(r row) bool { return !l.rows.MatchString(r.name) })
	if l.list {
		for _, r := range rows {
			fmt.Printf("%-10s %s\n", s.name, r.name)
		}
		return nil
	}
	if len(rows) == 0 {
		return nil
	}
	if l.alone {
		for i := range rows {
			rows[i].peers, rows[i].floors = nil, nil
		}
	}

	l.span = cmp.Or(l.duration, s.duration)
	l.warmUp = min(max(l.span/2, 200*time.Millisecond), time.Second)
	l.resources = map[string]any{}
	defer l.cleanUp()
	if !s.follows {
		clear(l.figures) // a ratio is of figures taken side by side
	}
	printRow := startTable(s, rows)
	var outcomes []outcome
	for _, r := range rows {
		l.measure(metersBeside(r.ours, rows), cmp.Or(l.rounds, s.rounds))
		o := l.outcomeOf(r)
		if l.ctx.Err() != nil {
			break
		}
		printRow(o)
		outcomes = append(outcomes, o)
	}
	return outcomes
}

// metersBeside gives a meter, and all that any row compares it with.
func metersBeside(ours meter, rows []row) []meter {
	meters := []meter{ours}
	for _, r := range rows {
		if r.ours.id() == ours.id() {
			meters = slices.Concat(meters, r.peers, slices.Concat(r.floors...))
		}
	}
	return meters
}

// measure has the meters take turns, so that a noisy moment does not fall on one side only.
func (l *lab) measure(meters []meter, rounds int) {
	for round := range rounds {
		for _, m := range meters {
			if f := l.figures[m.id()]; f.err == nil && len(f.samples) == round {
				value, err := l.take(m)
				l.figures[m.id()] = figure{append(f.samples, value), err}
			}
		}
	}
}

func (l *lab) outcomeOf(r row) outcome {
	o := outcome{row: r}
	read := func(m meter) (float64, bool) {
		f := l.figures[m.id()]
		if f.err != nil && !errors.Is(f.err, errAbsent) {
			o.err = errors.Join(o.err, fmt.Errorf("%s: %w", m.label, f.err))
		}
		return quantile(f.samples, 0.5), f.err == nil
	}
	o.value, _ = read(r.ours)
	for _, peer := range r.peers {
		if value, ok := read(peer); ok && (o.peer == "" || peer.unit.better(value, o.peerValue)) {
			o.peer, o.peerValue = peer.label, value
		}
	}
	for _, steps := range r.floors {
		var cost float64
		for _, step := range steps {
			rate, _ := read(step)
			cost += 1 / rate
		}
		o.floorValue = max(o.floorValue, cost)
	}
	if r.floors != nil && r.ours.unit == perSecond {
		o.floorValue = 1 / o.floorValue
	}
	return o
}

// take measures one figure, and ends the run if that hangs.
func (l *lab) take(m meter) (float64, error) {
	limit := 3*patience + 10*l.span
	defer time.AfterFunc(limit, func() { l.abort(fmt.Errorf("%.80s: no figure after %v", m.id(), limit)) }).Stop()
	runtime.GC()
	return m.measure(l)
}

// shared gives the resource of that name, and opens it if this suite has not yet done so.
func shared[T any](l *lab, name string, open func() (T, error)) (T, error) {
	if resource, ok := l.resources[name]; ok {
		return resource.(T), nil
	}
	resource, err := open()
	if err == nil {
		l.resources[name] = resource
	}
	return resource, err
}

// onClose arranges for cleanup to run when the suite ends.
func (l *lab) onClose(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

func (l *lab) cleanUp() {
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
	l.cleanups = nil
}

// scoped gives a lab whose resources and times are its own, for a meter that needs fresh ones. The caller cleans it up.
func (l *lab) scoped() *lab {
	return &lab{options: l.options, ctx: l.ctx, span: l.span, warmUp: l.warmUp, resources: map[string]any{}}
}
