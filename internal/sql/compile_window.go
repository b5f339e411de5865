package sql

import (
	"strings"

	"github.com/denopool/denopool/internal/sql/syntax"
	"github.com/denopool/denopool/internal/sql/window"
)

var windowKinds = map[string]struct {
	kind window.Kind
	// fewest and most count the numbers after the unit.
	fewest, most int
	usage        string
}{
	"countwindow":    {window.Count, 1, 2, "COUNTWINDOW(rows[, step])"},
	"tumblingwindow": {window.Tumbling, 1, 1, "TUMBLINGWINDOW(unit, length)"},
	"hoppingwindow":  {window.Hopping, 2, 2, "HOPPINGWINDOW(unit, length, hop)"},
	"slidingwindow":  {window.Sliding, 1, 2, "SLIDINGWINDOW(unit, length[, delay])"},
	"sessionwindow":  {window.Session, 2, 2, "SESSIONWINDOW(unit, max, gap)"},
}

var unitMillis = map[string]int64{"ms": 1, "ss": 1000, "mi": 60_000, "hh": 3_600_000, "dd": 86_400_000}

// Over thirty years in milliseconds, and far from overflow.
const maxWindowSize = 1e12

func isWindow(e *syntax.Expr) bool {
	_, found := windowKinds[strings.ToLower(e.Name)]
	return found && e.Kind == syntax.Call
}

func (c *compiler) windowClause(e *syntax.Expr) {
	if c.window != nil {
		c.fail(e, "a statement can have only one window")
	}
	spec := c.windowSpec(e)
	c.window, c.stateful = &spec, true
	switch {
	case spec.Kind == window.Count && spec.Step > spec.Length:
		c.fail(e, "the step of a count window must not exceed its number of rows")
	case spec.Kind == window.Count && c.options.EventTime:
		c.fail(e, "a count window does not use time: turn event time off")
	case e.Over == nil:
		return
	case len(e.Over.Partition) > 0:
		c.fail(e, "PARTITION BY on a window is not supported: add the key to GROUP BY")
	case e.Over.When != nil && spec.Kind != window.Sliding:
		c.fail(e, "only a sliding window takes OVER (WHEN ...)")
	}
	if c.err != nil {
		return
	}
	if e.Over.Filter != nil {
		c.filters = append(c.filters, boolean(origin{e.Over.Filter.Position, "FILTER"}, c.onArrival("FILTER", e.Over.Filter)))
	}
	if e.Over.When != nil {
		c.trigger = []computed{c.kept(c.onArrival("OVER (WHEN ...)", e.Over.When))}
	}
}

func (c *compiler) windowSpec(e *syntax.Expr) window.Spec {
	form := windowKinds[strings.ToLower(e.Name)]
	args, unit := e.Args, int64(1)
	if form.kind != window.Count && len(args) > 0 {
		if unit = unitMillis[strings.ToLower(args[0].Name)]; unit == 0 || args[0].Kind != syntax.Name {
			c.fail(args[0], "expected the unit of %s: dd, hh, mi, ss or ms", form.usage)
			return window.Spec{}
		}
		args = args[1:]
	}
	if len(args) < form.fewest || len(args) > form.most {
		c.fail(e, "expected %s", form.usage)
		return window.Spec{}
	}
	var sizes [2]int64
	for i, arg := range args {
		least := int64(1)
		if form.kind == window.Sliding && i == 1 {
			least = 0
		}
		size, whole := arg.Value.(int64)
		if !whole || size < least || size > maxWindowSize/unit {
			c.fail(arg, "%s needs a whole number from %d to %d here", form.usage, least, maxWindowSize/unit)
		}
		sizes[i] = size * unit
	}
	if len(args) == 1 && form.kind != window.Sliding {
		sizes[1] = sizes[0]
	}
	return window.Spec{Kind: form.kind, Length: sizes[0], Step: sizes[1]}
}
