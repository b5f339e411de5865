package sql

import (
	"slices"
	"strings"

	"github.com/denopool/denopool/internal/sql/builtin"
	"github.com/denopool/denopool/internal/sql/syntax"
)

// unsupportedFunctions are the built-ins of eKuiper that are missing here.
var unsupportedFunctions = strings.Fields(`array_map bypass chr compress conv decompress dedup_trigger delay from_days
	get_keyed_state json_path_exists json_path_query json_path_query_first last_agg_hit_count last_agg_hit_time
	last_hit_count last_hit_time props row_number rule_start statewindow`)

func (c *compiler) call(e *syntax.Expr) expr {
	name := strings.ToLower(e.Name)
	from := origin{e.Position, name}
	if function, found := builtin.Analytics[name]; found {
		return c.analytic(e, from, function)
	}
	if _, isWindow := windowKinds[name]; isWindow {
		return c.fail(e, "%s belongs in GROUP BY", e.Name)
	}
	if e.Over != nil {
		return c.fail(e, "%s takes no OVER or FILTER", e.Name)
	}
	if function, found := builtin.Scalars[name]; found {
		return c.scalar(e, from, function)
	}
	if function, found := builtin.Aggregates[name]; found {
		return c.builtinAggregate(e, from, function)
	}
	if compiled := c.contextual(e, name); compiled != nil {
		return compiled
	}
	switch isAggregate, found := c.script(e.Name); {
	case found:
		return c.scriptCall(e, isAggregate)
	case slices.Contains(unsupportedFunctions, name) || strings.HasPrefix(name, "inc_"):
		return c.fail(e, "eKuiper's function %s is not supported", name)
	}
	return c.fail(e, "function %q does not exist (the names of scripts are case-sensitive)", e.Name)
}

// check reports whether a call has the right number of arguments, and refuses
// constants that can never work.
func (c *compiler) check(e *syntax.Expr, from origin, signature builtin.Signature) bool {
	if err := signature.CheckCount(len(e.Args)); err != nil {
		c.fail(e, "%s %v", from.name, err)
		return false
	}
	for i, arg := range e.Args {
		if arg.Kind != syntax.Literal {
			continue
		}
		if err := signature.CheckConstant(i, arg.Value); err != nil {
			c.fail(arg, "%s: %v", from.name, err)
		}
	}
	return true
}

func mapped[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, element := range list {
		converted[i] = convert(element)
	}
	return converted
}

func (c *compiler) scalar(e *syntax.Expr, from origin, function builtin.Scalar) expr {
	if !c.check(e, from, function.Signature) {
		return constant(nil)
	}
	return applying(from, mapped(e.Args, c.expr), function.Bind(len(e.Args)))
}

func (c *compiler) scriptCall(e *syntax.Expr, isAggregate bool) expr {
	from, site := origin{e.Position, e.Name}, len(c.sites)
	c.sites = append(c.sites, e.Name)
	if isAggregate {
		return c.aggregate(&aggregate{origin: from, site: site}, e.Args, c.scriptArgument)
	}
	return c.scripting(from, site, mapped(e.Args, c.scriptArgument))
}

func (c *compiler) builtinAggregate(e *syntax.Expr, from origin, function builtin.Aggregate) expr {
	if !c.check(e, from, function.Signature) {
		return constant(nil)
	}
	args := e.Args
	switch {
	case from.name == "count" && args[0].Kind == syntax.Star:
		args = []*syntax.Expr{{Kind: syntax.Literal, Value: true}}
	case from.name == "deduplicate":
		args = append([]*syntax.Expr{{Kind: syntax.Star}}, args...)
	}
	return c.aggregate(&aggregate{origin: from, function: &function}, args, c.expr)
}

func (c *compiler) aggregate(a *aggregate, args []*syntax.Expr, compile func(*syntax.Expr) expr) expr {
	a.needs = c.measure(func() {
		for _, arg := range args {
			a.args = append(a.args, c.kept(c.without(needsGroup, "another aggregate", arg, compile)))
		}
	})
	a.slot = c.newSlot()
	c.aggregates = append(c.aggregates, a)
	c.needs |= needsGroup
	return c.aggregating(a)
}

// analytic is computed for every row as it arrives, wherever it is written.
func (c *compiler) analytic(e *syntax.Expr, from origin, function builtin.Analytic) expr {
	if !c.check(e, from, function.Signature) {
		return constant(nil)
	}
	argument := func(arg *syntax.Expr) expr { return c.onArrival(from.name, arg) }
	args, counts := mapped(e.Args, argument), constant(true)
	if e.Over != nil {
		if e.Over.Filter != nil {
			return c.fail(e, "%s takes no FILTER: use OVER (WHEN ...)", from.name)
		}
		if e.Over.When != nil {
			counts = argument(e.Over.When)
		}
		args = append(args, mapped(e.Over.Partition, argument)...)
	}
	table, written := c.newPartitions(from, function), len(e.Args)
	value := c.kept(applying(from, append(args, counts), func(args []any) (any, error) {
		last := len(args) - 1
		return table.step(args[written:last], args[:written], args[last] == true)
	}))
	c.analytics = append(c.analytics, value)
	return loading(value.slot)
}

// contextual compiles the functions that read a row's surroundings, or gives nil.
func (c *compiler) contextual(e *syntax.Expr, name string) expr {
	var read func(*row) any
	switch name {
	case "meta", "mqtt":
		return c.metadata(e)
	case "unnest", "extract", "changed_cols":
		return c.fail(e, "%s must be a whole column of SELECT", name)
	case "rule_id":
		id := any(c.options.RuleID)
		read = func(*row) any { return id }
	case "event_time":
		read = func(r *row) any { return r.Time }
	case "window_start", "window_end", "window_trigger":
		c.needs |= needsBounds
		read = func(r *row) any {
			switch {
			case r.bounds == nil:
				return nil
			case name == "window_start":
				return r.bounds.start
			}
			return r.bounds.end
		}
	default:
		return nil
	}
	if len(e.Args) > 0 {
		return c.fail(e, "%s takes no arguments", name)
	}
	return reading(read)
}

func (c *compiler) metadata(e *syntax.Expr) expr {
	if len(e.Args) != 1 {
		return c.fail(e, "%s takes 1 argument: topic, qos, messageid or *", e.Name)
	}
	key := e.Args[0]
	if key.Kind == syntax.Star {
		return reading(func(r *row) any {
			return map[string]any{"topic": r.topic, "qos": int64(r.qos), "messageId": int64(r.messageID)}
		})
	}
	if _, qualified := c.fieldName(key); key.Kind == syntax.Name || qualified {
		switch strings.ToLower(key.Name) {
		case "topic":
			return reading(func(r *row) any { return r.topic })
		case "qos":
			return reading(func(r *row) any { return int64(r.qos) })
		case "messageid":
			return reading(func(r *row) any { return int64(r.messageID) })
		}
		return constant(nil)
	}
	return c.fail(key, "%s takes a bare name, such as topic", e.Name)
}
