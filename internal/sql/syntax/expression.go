package syntax

import (
	"strconv"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

// The grammar has one rule for each level of precedence, loosest first.

type disjunction struct {
	Operands []*conjunction `parser:"@@ ('OR' @@)*"`
}

type conjunction struct {
	Operands []*negation `parser:"@@ ('AND' @@)*"`
}

type negation struct {
	Pos   lexer.Position
	Nots  []string      `parser:"@'NOT'*"`
	Left  *sum          `parser:"@@"`
	Tests []*comparison `parser:"@@*"`
}

type comparison struct {
	Pos     lexer.Position
	Symbol  string         `parser:"  @('=' | '!=' | '<>' | '<' | '<=' | '>' | '>=')"`
	Right   *sum           `parser:"  @@"`
	IsNot   bool           `parser:"| 'IS' @'NOT'?"`
	Null    bool           `parser:"  @'NULL'"`
	Not     bool           `parser:"| (?= 'NOT' | 'BETWEEN' | 'LIKE' | 'IN') @'NOT'?"`
	Between []*sum         `parser:"  ( 'BETWEEN' @@ 'AND' @@"`
	Like    *sum           `parser:"  | 'LIKE' @@"`
	List    []*disjunction `parser:"  | 'IN' ( '(' @@ (',' @@)* ')'"`
	Array   *signed        `parser:"         | @@ ) )"`
}

type sum struct {
	Left *product `parser:"@@"`
	Rest []*struct {
		Pos    lexer.Position
		Symbol string   `parser:"@('+' | '-' | '|' | '^')"`
		Right  *product `parser:"@@"`
	} `parser:"@@*"`
}

type product struct {
	Left *signed `parser:"@@"`
	Rest []*struct {
		Pos    lexer.Position
		Symbol string  `parser:"@('*' | '/' | '%' | '&')"`
		Right  *signed `parser:"@@"`
	} `parser:"@@*"`
}

type signed struct {
	Pos     lexer.Position
	Minuses []string `parser:"@'-'*"`
	Operand *primary `parser:"@@"`
	Steps   []*step  `parser:"@@*"`
}

type step struct {
	Pos   lexer.Position
	Arrow *member      `parser:"  '->' @@"`
	Dot   *member      `parser:"| '.' @@"`
	From  *disjunction `parser:"| '[' @@?"`
	Colon bool         `parser:"  ( @':'"`
	To    *disjunction `parser:"    @@? )? ']'"`
}

type member struct {
	Text string `parser:"  @(Word | Quoted | Keyword)"`
	Star *star  `parser:"| @@"`
}

type primary struct {
	Pos      lexer.Position
	Number   string       `parser:"  @Number"`
	String   string       `parser:"| @String"`
	Constant string       `parser:"| @('TRUE' | 'FALSE' | 'NULL')"`
	Inner    *disjunction `parser:"| '(' @@ ')'"`
	Case     *caseRule    `parser:"| @@"`
	Star     *star        `parser:"| @@"`
	Name     *identifier  `parser:"| @@"`
	Call     *call        `parser:"  @@?"`
}

type caseRule struct {
	Subject  *disjunction   `parser:"'CASE' @@?"`
	First    []*disjunction `parser:"'WHEN' @@ 'THEN' @@"`
	Branches []*disjunction `parser:"('WHEN' @@ 'THEN' @@)*"`
	Else     *disjunction   `parser:"('ELSE' @@)? 'END'"`
}

type star struct {
	Pos     lexer.Position
	Except  []*identifier `parser:"'*' ( 'EXCEPT' '(' @@ (',' @@)* ')'"`
	Replace []*column     `parser:"    | 'REPLACE' '(' @@ (',' @@)* ')' )*"`
}

type call struct {
	Args      []*disjunction `parser:"'(' (@@ (',' @@)*)? ')'"`
	Filter    *disjunction   `parser:"('FILTER' '(' 'WHERE' @@ ')')?"`
	Partition []*disjunction `parser:"('OVER' '(' ('PARTITION' 'BY' @@ (',' @@)*)?"`
	When      *disjunction   `parser:"            ('WHEN' @@)? ')')?"`
}

// builder turns what the grammar matched into a tree, and keeps the first fault.
type builder struct{ err error }

func (b *builder) fail(p lexer.Position, format string, args ...any) {
	if b.err == nil {
		b.err = at(p).Errorf(format, args...)
	}
}

func operator(p Position, name string, args ...*Expr) *Expr {
	return &Expr{Position: p, Kind: Operator, Name: name, Args: args}
}

func chain[Rule any](name string, operands []Rule, build func(Rule) *Expr) *Expr {
	left := build(operands[0])
	for _, operand := range operands[1:] {
		right := build(operand)
		left = operator(right.Position, name, left, right)
	}
	return left
}

// expr is nil for an expression that was left out.
func (b *builder) expr(rule *disjunction) *Expr {
	if rule == nil {
		return nil
	}
	return chain("OR", rule.Operands, func(c *conjunction) *Expr { return chain("AND", c.Operands, b.negation) })
}

func (b *builder) exprOrNull(rule *disjunction) *Expr {
	if rule == nil {
		return &Expr{Kind: Literal}
	}
	return b.expr(rule)
}

func (b *builder) list(rules []*disjunction) []*Expr {
	exprs := make([]*Expr, len(rules))
	for i, rule := range rules {
		exprs[i] = b.expr(rule)
	}
	return exprs
}

func (b *builder) negation(rule *negation) *Expr {
	e := b.sum(rule.Left)
	for _, test := range rule.Tests {
		e = b.comparison(e, test)
	}
	for range rule.Nots {
		e = operator(at(rule.Pos), "NOT", e)
	}
	return e
}

func (b *builder) comparison(left *Expr, rule *comparison) *Expr {
	p, not := at(rule.Pos), ""
	if rule.Not || rule.IsNot {
		not = "NOT "
	}
	switch {
	case rule.Right != nil:
		return operator(p, strings.Replace(rule.Symbol, "<>", "!=", 1), left, b.sum(rule.Right))
	case rule.Null:
		return operator(p, "IS "+not+"NULL", left)
	case rule.Between != nil:
		return operator(p, not+"BETWEEN", left, b.sum(rule.Between[0]), b.sum(rule.Between[1]))
	case rule.Like != nil:
		return operator(p, not+"LIKE", left, b.sum(rule.Like))
	case rule.Array != nil:
		return operator(p, not+"IN", left, b.signed(rule.Array))
	}
	return operator(p, not+"IN", left, operator(p, "()", b.list(rule.List)...))
}

func (b *builder) sum(rule *sum) *Expr {
	e := b.product(rule.Left)
	for _, next := range rule.Rest {
		e = operator(at(next.Pos), next.Symbol, e, b.product(next.Right))
	}
	return e
}

func (b *builder) product(rule *product) *Expr {
	e := b.signed(rule.Left)
	for _, next := range rule.Rest {
		e = operator(at(next.Pos), next.Symbol, e, b.signed(next.Right))
	}
	return e
}

func (b *builder) signed(rule *signed) *Expr {
	minuses := len(rule.Minuses)
	if rule.Operand.Number != "" && minuses > 0 {
		rule.Operand.Number = "-" + rule.Operand.Number
		minuses--
	}
	e := b.primary(rule.Operand)
	for _, next := range rule.Steps {
		e = b.step(e, next)
	}
	for range minuses {
		e = operator(at(rule.Pos), "NEGATE", e)
	}
	return e
}

func (b *builder) step(base *Expr, rule *step) *Expr {
	p := at(rule.Pos)
	switch {
	case rule.Dot != nil && rule.Dot.Star != nil && base.Kind == Name:
		e := b.star(rule.Dot.Star)
		e.Name, e.Position = base.Name, base.Position
		return e
	case rule.Dot != nil:
		return &Expr{Position: base.Position, Kind: Dot, Name: b.member(rule.Dot), Args: []*Expr{base}}
	case rule.Arrow != nil:
		return operator(p, "->", base, &Expr{Kind: Literal, Value: b.member(rule.Arrow)})
	case rule.From != nil && !rule.Colon:
		return operator(p, "[]", base, b.expr(rule.From))
	case rule.To != nil && rule.From != nil:
		return operator(p, "[:]", base, b.expr(rule.From), b.expr(rule.To))
	case rule.To != nil:
		return operator(p, "[:]", base, &Expr{Kind: Literal, Value: int64(0)}, b.expr(rule.To))
	case rule.From != nil:
		return operator(p, "[:]", base, b.expr(rule.From))
	}
	return operator(p, "[:]", base, &Expr{Kind: Literal, Value: int64(0)})
}

func (b *builder) member(rule *member) string {
	if rule.Star != nil {
		b.fail(rule.Star.Pos, `unexpected "*": expected a name`)
	}
	return strings.Trim(rule.Text, "`")
}

func (b *builder) primary(rule *primary) *Expr {
	e := &Expr{Position: at(rule.Pos)}
	switch {
	case rule.Number != "":
		e.Value = b.number(rule.Pos, rule.Number)
	case rule.String != "":
		e.Value = unquote(rule.String)
	case strings.EqualFold(rule.Constant, "NULL"):
	case rule.Constant != "":
		e.Value = strings.EqualFold(rule.Constant, "TRUE")
	case rule.Inner != nil:
		e = b.expr(rule.Inner)
		e.Parenthesized = true
	case rule.Case != nil:
		e.Kind, e.Subject = Case, b.expr(rule.Case.Subject)
		e.Args = append(b.list(append(rule.Case.First, rule.Case.Branches...)), b.exprOrNull(rule.Case.Else))
	case rule.Star != nil:
		e = b.star(rule.Star)
	case rule.Call != nil:
		e.Kind, e.Name, e.Args = Call, rule.Name.name(), b.list(rule.Call.Args)
		if c := rule.Call; c.Filter != nil || c.Partition != nil || c.When != nil {
			e.Over = &Over{Partition: b.list(c.Partition), When: b.expr(c.When), Filter: b.expr(c.Filter)}
		}
	default:
		e.Kind, e.Name = Name, rule.Name.name()
	}
	return e
}

func (b *builder) number(p lexer.Position, text string) any {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return whole
	}
	float, err := strconv.ParseFloat(text, 64)
	if err != nil {
		b.fail(p, "the number %s is out of range", text)
	}
	return float
}

func (b *builder) star(rule *star) *Expr {
	e := &Expr{Position: at(rule.Pos), Kind: Star}
	for _, name := range rule.Except {
		e.Except = append(e.Except, name.name())
	}
	for _, replacement := range rule.Replace {
		if replacement.Alias == nil {
			b.fail(replacement.Pos, "REPLACE needs AS and the name of the field to replace")
		}
		e.Replace = append(e.Replace, b.column(replacement))
	}
	return e
}
