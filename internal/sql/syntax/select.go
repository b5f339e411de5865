package syntax

import (
	"strconv"
	"sync"

	"github.com/alecthomas/participle/v2/lexer"
)

type selectStatement struct {
	Columns   []*column      `parser:"'SELECT' @@ (',' @@)*"`
	From      *identifier    `parser:"'FROM' @@"`
	FromAlias *identifier    `parser:"('AS' @@)?"`
	Where     *disjunction   `parser:"('WHERE' @@)?"`
	GroupBy   []*disjunction `parser:"('GROUP' 'BY' @@ (',' @@)*)?"`
	Having    *disjunction   `parser:"('HAVING' @@)?"`
	OrderBy   []*ordering    `parser:"('ORDER' 'BY' @@ (',' @@)*)?"`
	Limit     *limit         `parser:"@@? ';'?"`
}

type column struct {
	Pos       lexer.Position
	Expr      *disjunction `parser:"@@"`
	Alias     *identifier  `parser:"('AS' @@)?"`
	Invisible bool         `parser:"@'INVISIBLE'?"`
}

type ordering struct {
	Expr       *disjunction `parser:"@@"`
	Descending bool         `parser:"(@'DESC' | 'ASC')?"`
}

type limit struct {
	Pos   lexer.Position
	Count string `parser:"'LIMIT' @Number"`
}

// Built on first use, to keep it out of every command's start-up.
var selectParser = sync.OnceValue(newParser[selectStatement])

// ParseSelect parses one SELECT statement.
func ParseSelect(statement string) (*Select, error) {
	rule, err := parse(selectParser(), statement)
	if err != nil {
		return nil, err
	}
	var b builder
	tree := &Select{
		From:      &Expr{Position: at(rule.From.Pos), Kind: Name, Name: rule.From.name()},
		FromAlias: rule.FromAlias.name(),
		Where:     b.expr(rule.Where),
		GroupBy:   b.list(rule.GroupBy),
		Having:    b.expr(rule.Having),
		Limit:     -1,
	}
	for _, c := range rule.Columns {
		tree.Columns = append(tree.Columns, b.column(c))
	}
	for _, o := range rule.OrderBy {
		tree.OrderBy = append(tree.OrderBy, Ordering{Expr: b.expr(o.Expr), Descending: o.Descending})
	}
	if rule.Limit != nil {
		if tree.Limit, err = strconv.Atoi(rule.Limit.Count); err != nil {
			b.fail(rule.Limit.Pos, "LIMIT needs a whole number, not %s", rule.Limit.Count)
		}
	}
	return tree, b.err
}

func (b *builder) column(rule *column) Column {
	return Column{Expr: b.expr(rule.Expr), Alias: rule.Alias.name(), Invisible: rule.Invisible}
}
