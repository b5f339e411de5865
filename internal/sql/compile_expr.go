package sql

import (
	"cmp"
	"maps"

	"github.com/denopool/denopool/internal/sql/builtin"
	"github.com/denopool/denopool/internal/sql/syntax"
)

// compiler turns a statement into a program. It keeps the first fault it finds
// and carries on, so its methods return no errors.
type compiler struct {
	*program
	script  func(name string) (aggregate, found bool)
	aliases map[string]*alias
	// visible is how many columns, from the first, may be named by their alias.
	visible int
	// needs is what the expressions compiled so far depend on.
	needs      needs
	aggregates []*aggregate
	nodes      int
	err        error
}

// needs says what an expression cannot be evaluated without.
type needs uint8

const (
	needsGroup needs = 1 << iota
	needsBounds
)

// alias is a named column. It is compiled where it is first used.
type alias struct {
	computed
	column int
	needs  needs
}

func (c *compiler) fail(at *syntax.Expr, format string, args ...any) expr {
	c.err = cmp.Or(c.err, at.Errorf(format, args...))
	return constant(nil)
}

func (c *compiler) newSlot() int {
	c.slots++
	return c.slots - 1
}

func (c *compiler) kept(e expr) computed { return computed{expr: e, slot: c.newSlot()} }

// measure gives the needs of the expressions that a function compiles.
func (c *compiler) measure(compile func()) needs {
	outer := c.needs
	c.needs = 0
	compile()
	inner := c.needs
	c.needs |= outer
	return inner
}

// without compiles an expression for a place that lacks what is forbidden.
func (c *compiler) without(forbidden needs, place string, e *syntax.Expr, compile func(*syntax.Expr) expr) (compiled expr) {
	switch found := c.measure(func() { compiled = compile(e) }) & forbidden; {
	case found&needsGroup != 0:
		c.fail(e, "an aggregate, or an alias of one, cannot be used in %s", place)
	case found != 0:
		c.fail(e, "the bounds of the window cannot be used in %s", place)
	}
	return compiled
}

// onArrival compiles an expression that is evaluated before there is a window.
func (c *compiler) onArrival(place string, e *syntax.Expr) expr {
	return c.without(needsGroup|needsBounds, place, e, c.expr)
}

func (c *compiler) expr(e *syntax.Expr) expr {
	c.nodes++
	switch e.Kind {
	case syntax.Literal:
		return constant(e.Value)
	case syntax.Star:
		return c.star(e, examined)
	case syntax.Operator:
		return c.operator(e)
	case syntax.Case:
		return c.choice(e)
	case syntax.Call:
		return c.call(e)
	}
	if name, isField := c.fieldName(e); isField {
		return loading(c.field(e, name, examined))
	}
	if e.Kind == syntax.Name {
		return c.alias(c.aliases[e.Name])
	}
	member := *e
	member.Name, member.Args = "->", []*syntax.Expr{e.Args[0], {Kind: syntax.Literal, Value: e.Name}}
	return c.operator(&member)
}

func (c *compiler) isStream(name string) bool {
	return name == c.statement.From.Name || name == c.statement.FromAlias
}

// fieldName reports whether an expression is just a field of the input.
func (c *compiler) fieldName(e *syntax.Expr) (string, bool) {
	switch e.Kind {
	case syntax.Name:
		a := c.aliases[e.Name]
		return e.Name, a == nil || a.column >= c.visible
	case syntax.Dot:
		return e.Name, e.Args[0].Kind == syntax.Name && c.isStream(e.Args[0].Name)
	}
	return "", false
}

// field gives the slot that the decoder puts a field in.
func (c *compiler) field(at *syntax.Expr, name string, use usage) int {
	field := c.fields[name]
	if field == nil {
		field = &inputField{slot: c.newSlot(), typ: declared(c.stream.Fields, name)}
		c.fields[name] = field
		if field.typ == nil && len(c.stream.Fields) > 0 {
			c.fail(at, "stream %q has no field %q", c.stream.Name, name)
		}
	}
	field.usage = max(field.usage, use)
	return field.slot
}

func (c *compiler) alias(a *alias) expr {
	if a.expr == nil {
		outer := c.visible
		c.visible = a.column
		a.needs = c.measure(func() { a.computed = c.kept(c.expr(c.statement.Columns[a.column].Expr)) })
		c.visible = outer
	}
	c.needs |= a.needs
	return once(a.computed)
}

// scriptArgument leaves input that goes straight to a script undecoded.
func (c *compiler) scriptArgument(e *syntax.Expr) expr {
	c.nodes++
	if name, isField := c.fieldName(e); isField {
		return loading(c.field(e, name, passedOn))
	}
	if e.Kind == syntax.Star {
		return c.star(e, passedOn)
	}
	return c.expr(e)
}

func (c *compiler) star(e *syntax.Expr, use usage) expr {
	if e.Name != "" && !c.isStream(e.Name) {
		return c.fail(e, "%q is not the stream", e.Name)
	}
	whole := reading(func(r *row) any {
		if r.whole == nil {
			return map[string]any{}
		}
		return r.whole
	})
	if e.Except == nil && e.Replace == nil {
		c.whole = max(c.whole, use)
		return whole
	}
	c.whole = examined
	args := []expr{whole}
	for _, replacement := range e.Replace {
		args = append(args, c.expr(replacement.Expr))
	}
	keepNulls := c.options.SendNilField
	return applying(origin{}, args, func(args []any) (any, error) {
		object := maps.Clone(args[0].(map[string]any))
		for _, name := range e.Except {
			delete(object, name)
		}
		for i, replacement := range e.Replace {
			setColumn(object, replacement.Alias, args[i+1], keepNulls)
		}
		return object, nil
	})
}

func (c *compiler) operator(e *syntax.Expr) expr {
	if e.Name == "AND" || e.Name == "OR" {
		return shortCircuit(c.condition(e.Name, e.Args[0]), c.condition(e.Name, e.Args[1]), e.Name == "OR")
	}
	return c.scalar(e, origin{e.Position, "operator " + e.Name}, builtin.Operators[e.Name])
}

// condition is nil for a clause that was left out.
func (c *compiler) condition(clause string, e *syntax.Expr) expr {
	if e == nil {
		return nil
	}
	c.nodes++
	return boolean(origin{e.Position, clause}, c.expr(e))
}

func (c *compiler) choice(e *syntax.Expr) expr {
	var subject computed
	if e.Subject != nil {
		subject = c.kept(c.expr(e.Subject))
	}
	var conditions, results []expr
	for i := 0; i+1 < len(e.Args); i += 2 {
		condition := c.expr(e.Args[i])
		if e.Subject != nil {
			condition = applying(origin{e.Args[i].Position, "WHEN"}, []expr{once(subject), condition}, builtin.Operators["="].Bind(2))
		}
		conditions, results = append(conditions, condition), append(results, c.expr(e.Args[i+1]))
	}
	return choosing(append(conditions, constant(true)), append(results, c.expr(e.Args[len(e.Args)-1])))
}
