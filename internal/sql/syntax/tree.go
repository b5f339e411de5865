// Package syntax parses SELECT and CREATE STREAM statements into trees. It
// checks form only: names and functions are resolved by the planner.
package syntax

import "fmt"

// Position is a place in a statement. Line and Column count from 1.
type Position struct{ Line, Column int }

// Errorf makes an error that points here.
func (p Position) Errorf(format string, args ...any) error {
	return &Error{Line: p.Line, Column: p.Column, Message: fmt.Sprintf(format, args...)}
}

// Error is a fault at a place in a statement.
type Error struct {
	Line, Column int
	Message      string
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
}

// Kind says which fields of an Expr are set.
type Kind uint8

// The kinds of expression.
const (
	Literal  Kind = iota // Value
	Name                 // Name
	Star                 // Name is the stream of "stream.*"; Except, Replace
	Dot                  // Args[0].Name
	Operator             // Name is the symbol, or the keywords in upper case; Args
	Case                 // Subject; Args holds WHEN and THEN in turn, then ELSE
	Call                 // Name, Args, Over
)

// Expr is an expression.
type Expr struct {
	Position
	Kind    Kind
	Name    string
	Value   any
	Args    []*Expr
	Subject *Expr
	Over    *Over
	Except  []string
	Replace []Column
	// Parenthesized expressions do not lend their name to a column.
	Parenthesized bool
}

// Over holds the OVER and FILTER clauses of a call.
type Over struct {
	Partition    []*Expr
	When, Filter *Expr
}

// Column is an item of the select list or of REPLACE.
type Column struct {
	Expr      *Expr
	Alias     string
	Invisible bool
}

// Ordering is an item of ORDER BY.
type Ordering struct {
	Expr       *Expr
	Descending bool
}

// Select is a SELECT statement. A window is a Call in GroupBy.
type Select struct {
	Columns       []Column
	From          *Expr // a Name
	FromAlias     string
	Where, Having *Expr
	GroupBy       []*Expr
	OrderBy       []Ordering
	// Limit is negative when there is none.
	Limit int
}

// CreateStream is a CREATE STREAM statement.
type CreateStream struct {
	Name    string
	Fields  []Field
	Options []Option
}

// Field is a declared field.
type Field struct {
	Name string
	Type Type
}

// Type is the declared type of a field.
type Type struct {
	// Kind is bigint, float, string, boolean, datetime, bytea, array or struct.
	Kind    string
	Element *Type   // of an array
	Fields  []Field // of a struct
}

// Option is an item of the WITH list. Its Key is in upper case.
type Option struct {
	Position
	Key, Value string
}
