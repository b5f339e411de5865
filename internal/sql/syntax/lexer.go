package syntax

import (
	"errors"
	"strconv"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

const (
	maxStatementBytes = 64 << 10
	// The parser recurses for each level, and running out of stack is fatal.
	maxNesting = 100
)

const keywords = "AND|AS|ASC|BETWEEN|BY|CASE|CROSS|DEFAULT|DESC|ELSE|END|EXCEPT|FALSE|FILTER|FROM|FULL|" +
	"GROUP|HAVING|IN|INNER|INVISIBLE|JOIN|LEFT|LIKE|LIMIT|NOT|ON|OR|ORDER|OVER|PARTITION|REPLACE|" +
	"RIGHT|SELECT|THEN|TRUE|WHEN|WHERE"

var tokens = lexer.MustSimple([]lexer.SimpleRule{
	{Name: "space", Pattern: `[\s\x{A0}\x{FEFF}]+|--[^\n]*|/\*(?s:.*?)\*/`},
	{Name: "Keyword", Pattern: `(?i)(?:` + keywords + `)\b`},
	{Name: "Word", Pattern: `[A-Za-z_]\w*`},
	{Name: "Quoted", Pattern: "`[^`]+`"},
	{Name: "String", Pattern: `(?s)"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`},
	{Name: "Number", Pattern: `(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`},
	{Name: "Unclosed", Pattern: "/\\*|[\"'`]"},
	{Name: "Symbol", Pattern: `->|<>|[<>!]=|[-+*/%&|^=<>.,:;()\[\]]`},
	{Name: "Stray", Pattern: `.`},
})

var symbols = tokens.Symbols()

// newParser allows no backtracking, so that errors point at the token at fault.
func newParser[Grammar any]() *participle.Parser[Grammar] {
	return participle.MustBuild[Grammar](
		participle.Lexer(tokens), participle.CaseInsensitive("Keyword", "Word"), participle.UseLookahead(0))
}

func parse[Grammar any](parser *participle.Parser[Grammar], statement string) (*Grammar, error) {
	if len(statement) > maxStatementBytes {
		return nil, Position{1, 1}.Errorf("the statement is longer than %d KiB", maxStatementBytes>>10)
	}
	if err := screen(statement); err != nil {
		return nil, err
	}
	tree, err := parser.ParseString("", statement)
	var unexpected *participle.UnexpectedTokenError
	var failed participle.Error
	switch {
	case errors.As(err, &unexpected):
		before := statement[:unexpected.Unexpected.Pos.Offset]
		return nil, explain(unexpected.Unexpected, func(next string) bool {
			_, err := parser.ParseString("", before+"\n"+next)
			return !errors.As(err, &failed) || failed.Position().Offset > len(before)+1
		})
	case errors.As(err, &failed):
		return nil, at(failed.Position()).Errorf("%s", failed.Message())
	}
	return tree, err
}

var closers = map[string]string{"(": ")", "[": "]", "CASE": "END"}

// screen finds the faults that are better named before parsing.
func screen(statement string) error {
	stream, err := tokens.LexString("", statement)
	if err != nil {
		return err
	}
	var open []string
	for previous := ""; ; {
		token, err := stream.Next()
		if err != nil || token.EOF() {
			return err
		}
		switch token.Type {
		case symbols["Unclosed"]:
			return at(token.Pos).Errorf("%s is not closed", token.Value)
		case symbols["Stray"]:
			return at(token.Pos).Errorf("unexpected character %q (text goes in plain quotes, an odd name in backticks)", token.Value)
		}
		word := strings.ToUpper(token.Value)
		switch isMember := previous == "." || previous == "->"; {
		case isMember:
		case closers[word] != "":
			if open = append(open, closers[word]); len(open) > maxNesting {
				return at(token.Pos).Errorf("the statement is nested more than %d deep", maxNesting)
			}
		case len(open) > 0 && word == open[len(open)-1]:
			open = open[:len(open)-1]
		case word == "JOIN":
			return at(token.Pos).Errorf("JOIN is not supported: a rule reads one stream")
		case word == "SELECT" && previous == "(":
			return at(token.Pos).Errorf("subqueries are not supported")
		case previous == "DISTINCT" && token.Type == symbols["Word"]:
			return at(token.Pos).Errorf("DISTINCT is not supported: use GROUP BY, or array_distinct(collect(...))")
		}
		previous = word
	}
}

func at(p lexer.Position) Position { return Position{Line: p.Line, Column: p.Column} }

// unquote reads a string token. A backslash that starts no escape stands for
// itself, so that patterns such as "\d+" need no doubling.
func unquote(token string) string {
	var text strings.Builder
	for rest := token[1 : len(token)-1]; rest != ""; {
		if strings.HasPrefix(rest, `\"`) || strings.HasPrefix(rest, `\'`) {
			text.WriteByte(rest[1])
			rest = rest[2:]
			continue
		}
		char, multibyte, tail, err := strconv.UnquoteChar(rest, 0)
		switch {
		case err != nil:
			text.WriteByte(rest[0])
			tail = rest[1:]
		case multibyte:
			text.WriteRune(char)
		default:
			text.WriteByte(byte(char))
		}
		rest = tail
	}
	return text.String()
}

type identifier struct {
	Pos  lexer.Position
	Text string `parser:"@(Word | Quoted)"`
}

// name is empty for an identifier that was left out.
func (i *identifier) name() string {
	if i == nil {
		return ""
	}
	return strings.Trim(i.Text, "`")
}
