package syntax

import (
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

var (
	// structural tokens end an expression or open a clause.
	structural = strings.Fields(`SELECT CREATE STREAM WITH , ) ] AS FROM WHERE GROUP PARTITION BY HAVING ORDER LIMIT WHEN THEN ELSE END`)
	// continuing tokens can follow most expressions, so they are a hint only
	// where nothing else fits.
	continuing = strings.Fields(`( = AND BETWEEN IN LIKE NULL`)
)

// explain says what could have stood in place of a token. The parser's own
// account names rules of the grammar, so candidates are tried instead.
func explain(token lexer.Token, fits func(next string) bool) error {
	message := "unexpected " + strconv.Quote(token.Value)
	if token.EOF() {
		message = "the statement ends too soon"
	}
	takesName := fits("x")
	if expected := expectation(takesName, fits); expected != "" {
		message += ": expected " + expected
	}
	if takesName && token.Type == symbols["Keyword"] {
		message += " (a keyword needs backticks to be a name)"
	}
	return at(token.Pos).Errorf("%s", message)
}

func expectation(takesName bool, fits func(next string) bool) string {
	switch takesNumber := fits("1"); {
	case takesName && takesNumber:
		return "an expression"
	case takesName && fits("`x`"):
		return "a name"
	case takesName:
		return "a type or an option"
	case takesNumber:
		return "a number"
	case fits(`"x"`):
		return "a quoted value"
	}
	for _, candidates := range [][]string{structural, continuing} {
		fitting := slices.DeleteFunc(slices.Clone(candidates), func(next string) bool { return !fits(next) })
		if len(fitting) > 0 {
			return `"` + strings.Join(fitting, `" or "`) + `"`
		}
	}
	return ""
}
