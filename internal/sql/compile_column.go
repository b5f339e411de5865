package sql

import (
	"fmt"
	"maps"
	"strings"

	"github.com/denopool/denopool/internal/sql/builtin"
	"github.com/denopool/denopool/internal/sql/datum"
	"github.com/denopool/denopool/internal/sql/syntax"
)

// column is an item of the select list.
type column struct {
	expr
	write func(r *row, value any)
}

// setColumn also removes an input field of the same name that * has brought.
func setColumn(output map[string]any, name string, value any, keepNull bool) {
	if value != nil || keepNull {
		output[name] = value
	} else {
		delete(output, name)
	}
}

// spread writes each member of an object as a column.
func spread(r *row, object any) { maps.Copy(r.output, object.(map[string]any)) }

// expands gives the name of a function that makes several rows or columns.
func expands(e *syntax.Expr) string {
	switch name := strings.ToLower(e.Name); {
	case e.Kind == syntax.Call && (name == "unnest" || name == "extract" || name == "changed_cols"):
		return name
	default:
		return ""
	}
}

// naturalName is the name that an expression lends to its column, if any.
func naturalName(e *syntax.Expr, scripts map[string]bool) string {
	_, isScript := scripts[e.Name]
	switch {
	case e.Parenthesized:
	case e.Kind == syntax.Call && !isScript:
		return strings.ToLower(e.Name)
	case e.Kind == syntax.Call, e.Kind == syntax.Name, e.Kind == syntax.Dot && e.Args[0].Kind == syntax.Name:
		return e.Name
	}
	return ""
}

func (c *compiler) declareAliases() {
	for i, item := range c.statement.Columns {
		switch {
		case item.Alias == "" || expands(item.Expr) != "":
		case item.Expr.Kind == syntax.Star:
			c.fail(item.Expr, "* cannot have an alias")
		case c.aliases[item.Alias] == nil:
			c.aliases[item.Alias] = &alias{column: i}
		}
	}
}

func (c *compiler) selectList() {
	var stars, others []column
	taken, unnamed := map[string]bool{}, 0
	for i, item := range c.statement.Columns {
		c.visible = i
		e := item.Expr
		if e.Kind == syntax.Star {
			stars = append(stars, column{c.expr(e), spread})
			continue
		}
		if expands(e) == "changed_cols" {
			others = append(others, column{c.changedColumns(e), spread})
			continue
		}
		value, name := c.columnValue(item), item.Alias
		if name == "" {
			name = naturalName(e, c.scripts)
		}
		if name == "" {
			name = fmt.Sprint("kuiper_field_", unnamed)
			unnamed++
		}
		if taken[name] {
			c.fail(e, "two columns are named %q: rename one with AS", name)
		}
		if taken[name] = true; !item.Invisible {
			others = append(others, column{value, c.columnWriter(item, name)})
		}
	}
	c.columns, c.visible = append(stars, others...), len(c.statement.Columns)
}

func (c *compiler) columnValue(item syntax.Column) expr {
	switch e := item.Expr; {
	case expands(e) != "" && len(e.Args) != 1:
		return c.fail(e, "%s takes 1 argument", e.Name)
	case expands(e) != "":
		return c.expr(e.Args[0])
	case item.Alias != "":
		return c.alias(c.aliases[item.Alias])
	default:
		return c.expr(e)
	}
}

func (c *compiler) columnWriter(item syntax.Column, name string) func(*row, any) {
	e, keepNulls := item.Expr, c.options.SendNilField
	if function := expands(e); function != "" {
		if c.unnest != nil {
			c.fail(e, "a statement can have only one unnest or extract")
		}
		u := &unnest{origin: origin{e.Position, function}, column: name, slot: c.newSlot()}
		c.unnest = u
		return u.write
	}
	if field, isField := c.fieldName(e); isField && item.Alias == "" && !e.Parenthesized {
		// A null that the input spells out is kept.
		slot := c.field(e, field, examined)
		return func(r *row, value any) { setColumn(r.output, name, value, keepNulls || r.slots[slot] != nil) }
	}
	return func(r *row, value any) { setColumn(r.output, name, value, keepNulls) }
}

// changedColumns compiles changed_cols(prefix, ignoreNull, columns...), which
// gives an object of the columns that differ from the row before.
func (c *compiler) changedColumns(e *syntax.Expr) expr {
	if len(e.Args) < 3 {
		return c.fail(e, "changed_cols takes a prefix, a boolean and at least one column")
	}
	from, args := origin{e.Position, "changed_cols"}, mapped(e.Args, c.expr)
	table := c.newPartitions(from, builtin.Analytics["had_changed"])
	return applying(from, args, func(args []any) (any, error) {
		current, changed := map[string]any{}, map[string]any{}
		for i, arg := range e.Args[2:] {
			if arg.Kind == syntax.Star {
				maps.Copy(current, args[i+2].(map[string]any))
			} else {
				current[naturalName(arg, c.scripts)] = args[i+2]
			}
		}
		for name, value := range current {
			differs, err := table.step([]any{name}, []any{args[1], value}, true)
			if err != nil {
				return nil, err
			}
			if differs == true {
				changed[datum.Text(args[0])+name] = value
			}
		}
		return changed, nil
	})
}
