package sql

import (
	"slices"

	"github.com/denopool/denopool/internal/sql/syntax"
	"github.com/denopool/denopool/internal/sql/window"
)

// program is a plan compiled for one engine. Its expressions have state.
type program struct {
	*Plan
	*machine
	sites    []string
	stateful bool

	// What the decoder builds for each row.
	slots  int
	fields map[string]*inputField
	whole  usage

	// Evaluated, in this order, for each row as it arrives. An error drops the row.
	analytics []computed
	filters   []expr
	trigger   []computed // none or one

	// window is nil if each row is a result of its own.
	window *window.Spec
	// implicit marks the one-row window of aggregates that were given none.
	implicit bool
	// entering is evaluated once for each row that enters the window. An error
	// drops every window that the row is in.
	entering grouping
	// firing is set if WHERE or the grouping can be evaluated only when the
	// window is complete. Entering then has just the aggregates of WHERE.
	firing *grouping
	// perRow gives a result for each row of a window, not one for each group.
	perRow bool

	// Evaluated, in this order, for each result.
	having   expr
	sortKeys []computed
	columns  []column
	unnest   *unnest
}

// Every node of a program keeps a value for each row of a batch, so a large
// statement gets smaller batches.
const (
	maxBatchRows   = 1024
	maxBatchValues = 1 << 19
)

func compile(plan *Plan, script func(name string) (aggregate, found bool)) (*program, error) {
	c := &compiler{
		program: &program{Plan: plan, machine: &machine{}, fields: map[string]*inputField{}, stateful: plan.options.EventTime},
		script:  script,
		aliases: map[string]*alias{},
		visible: len(plan.statement.Columns),
	}
	if plan.options.EventTime {
		c.field(plan.statement.From, plan.stream.Options["TIMESTAMP"], examined)
	}
	c.declareAliases()
	c.clauses()
	c.batch = max(1, min(maxBatchRows, maxBatchValues/(c.nodes+c.slots+1)))
	return c.program, c.err
}

func (c *compiler) clauses() {
	var g grouping
	whereNeeds := c.measure(func() { g.where = c.condition("WHERE", c.statement.Where) })
	ofWindow := c.aggregates
	c.aggregates = nil
	groupNeeds := c.measure(func() { g.keys = c.groupBy() })
	c.perRow = c.measure(c.selectList)&needsGroup == 0 && len(g.keys) == 0

	having := c.statement.Having
	if c.measure(func() { c.having = c.condition("HAVING", having) })&needsGroup == 0 && having != nil && c.perRow {
		c.fail(having, "HAVING needs an aggregate or a GROUP BY key: use WHERE")
	}
	for _, ordering := range c.statement.OrderBy {
		if ordering.Expr.Kind == syntax.Literal {
			c.fail(ordering.Expr, "ORDER BY takes the name of a column, not a constant or its number")
		}
		c.sortKeys = append(c.sortKeys, c.kept(c.expr(ordering.Expr)))
	}

	g.aggregates = c.aggregates
	for _, a := range slices.Concat(ofWindow, g.aggregates) {
		groupNeeds |= a.needs
	}
	if c.window == nil && c.needs&needsGroup != 0 {
		c.window, c.implicit = &window.Spec{Kind: window.Count, Length: 1, Step: 1}, true
	}
	switch {
	case c.window != nil && whereNeeds|groupNeeds != 0:
		c.entering, c.firing = grouping{aggregates: ofWindow}, &g
		return
	case g.where != nil && c.filtersEarly():
		c.filters, g.where = append(c.filters, g.where), nil
	}
	c.entering = g
}

// filtersEarly reports whether WHERE runs before the window, as in eKuiper it
// does where the clock alone decides when a window fires.
func (c *compiler) filtersEarly() bool {
	return c.window == nil || (!c.options.EventTime && c.window.Kind != window.Count && c.window.Kind != window.Sliding)
}

func (c *compiler) groupBy() (keys []expr) {
	for _, e := range c.statement.GroupBy {
		if isWindow(e) {
			c.windowClause(e)
		} else {
			keys = append(keys, c.without(needsGroup, "GROUP BY", e, c.expr))
		}
	}
	if keys != nil && c.window == nil {
		c.fail(c.statement.GroupBy[0], "GROUP BY needs a window, such as TUMBLINGWINDOW(ss, 10)")
	}
	return keys
}
