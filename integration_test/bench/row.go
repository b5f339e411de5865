package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A suite is one table.
type suite struct {
	name, about string
	rounds      int
	duration    time.Duration
	rows        func() []row
	follows     bool                   // it shows the figures of the suite before it, if that has run
	page        string                 // where its table stands, if not on docPath
	markdown    func([]outcome) string // nil for one line per row
}

// A row compares a figure of denopool's with the best figure of its peers.
type row struct {
	name   string
	ours   meter
	peers  []meter
	target target
	floors []floor // they are worked side by side, so the slowest counts
}

// A floor is the rates of steps that every call must take, and whose costs add up.
type floor []meter

// A meter measures one figure. Meters with the same label and key share their figure.
type meter struct {
	label   string // who is measured
	key     string // on what
	unit    unit
	measure func(*lab) (float64, error)
}

func (m meter) id() string { return m.label + ": " + m.key }

// as gives the same meter under another name, for when denopool is compared with itself.
func (m meter) as(label string) meter {
	return meter{label, m.id(), m.unit, m.measure}
}

// perCall turns a rate into the time of one call.
func (m meter) perCall() meter {
	return meter{m.label, m.key + ", per call", seconds, func(l *lab) (float64, error) {
		rate, err := m.measure(l)
		return 1 / rate, err
	}}
}

// errAbsent is a meter's answer when its peer was not started, or cannot do the work.
var errAbsent = errors.New("no such peer")

type unit int

const (
	perSecond unit = iota // the only unit in which more is better
	seconds
	byteCount
	plainNumber
)

func (u unit) better(a, b float64) bool { return (a > b) == (u == perSecond) }

func (u unit) format(value float64) string {
	switch u {
	case perSecond:
		return humanize.Commaf(significant(value, 3)) + "/s"
	case seconds:
		return time.Duration(math.Round(significant(value*1e9, 3))).String()
	case byteCount:
		return fmt.Sprintf("%.1f MiB", value/(1<<20))
	default:
		return humanize.Commaf(significant(value, 3))
	}
}

func significant(value float64, digits int) float64 {
	var rounded float64
	must(fmt.Sscan(fmt.Sprintf("%.*e", digits-1, value), &rounded))
	return rounded
}

func formatRatio(ratio float64) string { return humanize.Commaf(significant(ratio, 3)) + "x" }

// A target judges denopool's figure. The zero target is for rows that only inform.
type target struct {
	text string
	met  func(ours, peer float64) bool
}

func timesAtLeast(ratio float64) target {
	return target{"≥ " + formatRatio(ratio), func(ours, peer float64) bool { return ours >= ratio*peer }}
}

func timesAtMost(ratio float64) target {
	return target{"≤ " + formatRatio(ratio), func(ours, peer float64) bool { return ours <= ratio*peer }}
}

func atMost(limit float64, u unit) target {
	return target{"≤ " + u.format(limit), func(ours, _ float64) bool { return ours <= limit }}
}

type verdict string

const (
	met      verdict = "met"
	atFloor  verdict = "floor"
	missed   verdict = "MISSED"
	unjudged verdict = ""
	failed   verdict = "FAILED"
)

// An outcome is a measured row.
type outcome struct {
	row
	value      float64
	peer       string // the best peer's label; empty if none was measured
	peerValue  float64
	floorValue float64
	err        error
}

// floorShare is how near to its floor a figure must come for the floor to explain a miss.
const floorShare = 0.5

func (o outcome) nearFloor() bool {
	if o.ours.unit == seconds {
		return floorShare*o.value <= o.floorValue
	}
	return o.value >= floorShare*o.floorValue
}

func (o outcome) verdict() verdict {
	switch {
	case o.err != nil:
		return failed
	case o.target.met == nil:
		return unjudged
	case o.peer == "" && o.target.met(o.value, 0) != o.target.met(o.value, math.Inf(1)):
		return unjudged // it depends on a peer that is absent
	case o.target.met(o.value, o.peerValue):
		return met
	case o.floorValue > 0 && !o.target.met(o.floorValue, o.peerValue) && o.nearFloor():
		return atFloor
	default:
		return missed
	}
}

func (o outcome) ratio() string {
	if o.peer == "" || o.peerValue == 0 {
		return ""
	}
	return formatRatio(o.value / o.peerValue)
}

func tally(outcomes []outcome) string {
	counts := map[verdict]int{}
	for _, o := range outcomes {
		counts[o.verdict()]++
	}
	var parts []string
	for _, v := range []verdict{met, atFloor, missed, failed} {
		if counts[v] > 0 {
			parts = append(parts, fmt.Sprint(counts[v], " ", strings.ToLower(string(v))))
		}
	}
	if counts[unjudged] > 0 {
		parts = append(parts, fmt.Sprint(counts[unjudged], " with no target or no peer"))
	}
	return "Rows: " + strings.Join(parts, ", ") + "."
}

func anyFailed(outcomes []outcome) bool {
	return slices.ContainsFunc(outcomes, func(o outcome) bool { return o.err != nil })
}
