package syntax

import (
	"strings"
	"sync"

	"github.com/alecthomas/participle/v2/lexer"
)

type createStatement struct {
	Pos     lexer.Position
	Table   bool                `parser:"'CREATE' ('STREAM' | @'TABLE')"`
	Name    *identifier         `parser:"@@"`
	Fields  []*fieldDeclaration `parser:"'(' (@@ (',' @@?)*)? ')'"`
	Options []*optionSetting    `parser:"'WITH' '(' (@@ (',' @@?)*)? ')' ';'?"`
}

type fieldDeclaration struct {
	Name    *identifier      `parser:"@@"`
	Type    *typeDeclaration `parser:"@@"`
	Default *signed          `parser:"('DEFAULT' @@)?"`
}

type typeDeclaration struct {
	Pos     lexer.Position
	Element *typeDeclaration    `parser:"  'ARRAY' '(' @@ ')'"`
	Fields  []*fieldDeclaration `parser:"| 'STRUCT' '(' @@ (',' @@)* ')'"`
	Simple  string              `parser:"| @Word"`
}

type optionSetting struct {
	Pos   lexer.Position
	Key   string `parser:"@Word '='"`
	Value string `parser:"@(String | 'TRUE' | 'FALSE')"`
}

var createParser = sync.OnceValue(newParser[createStatement])

// ParseCreateStream parses one CREATE STREAM statement.
func ParseCreateStream(statement string) (*CreateStream, error) {
	rule, err := parse(createParser(), statement)
	if err != nil {
		return nil, err
	}
	var b builder
	if rule.Table {
		b.fail(rule.Pos, "CREATE TABLE is not supported: there are only streams")
	}
	tree := &CreateStream{Name: rule.Name.name(), Fields: b.fields(rule.Fields)}
	for _, option := range rule.Options {
		value := option.Value
		if strings.ContainsAny(value[:1], `"'`) {
			value = unquote(value)
		}
		tree.Options = append(tree.Options, Option{at(option.Pos), strings.ToUpper(option.Key), value})
	}
	return tree, b.err
}

func (b *builder) fields(rules []*fieldDeclaration) []Field {
	var fields []Field
	declared := map[string]bool{}
	for _, rule := range rules {
		name := rule.Name.name()
		if declared[name] {
			b.fail(rule.Name.Pos, "the field %q is declared twice", name)
		}
		if rule.Default != nil {
			b.fail(rule.Default.Pos, "DEFAULT is not supported: use coalesce() in the rule")
		}
		declared[name] = true
		fields = append(fields, Field{Name: name, Type: b.fieldType(rule.Type)})
	}
	return fields
}

func (b *builder) fieldType(rule *typeDeclaration) Type {
	if rule.Element != nil {
		element := b.fieldType(rule.Element)
		return Type{Kind: "array", Element: &element}
	}
	if rule.Fields != nil {
		return Type{Kind: "struct", Fields: b.fields(rule.Fields)}
	}
	kind := strings.ToLower(rule.Simple)
	switch kind {
	case "bigint", "float", "string", "boolean", "datetime", "bytea":
	default:
		b.fail(rule.Pos, "unknown type %s: the types are BIGINT, FLOAT, STRING, BOOLEAN, DATETIME, BYTEA, ARRAY and STRUCT", rule.Simple)
	}
	return Type{Kind: kind}
}
