package sql

import (
	"slices"
	"strings"

	"github.com/denopool/denopool/internal/sql/datum"
	"github.com/denopool/denopool/internal/sql/syntax"
)

// Stream is a parsed CREATE STREAM statement.
type Stream struct {
	Name string
	// Fields is empty for a schemaless stream.
	Fields []Field
	// Options holds the WITH list as written, with its keys in upper case:
	// DATASOURCE, FORMAT, CONF_KEY, TYPE, KEY, SHARED, STRICT_VALIDATION,
	// TIMESTAMP, TIMESTAMP_FORMAT, VERSION and EXTRA.
	Options map[string]string
}

// Field is a declared field of a stream or of a STRUCT.
type Field = syntax.Field

// Type is the declared type of a field.
type Type = syntax.Type

// streamOptions gives the values that each option may have; nil allows any.
var streamOptions = map[string][]string{
	"DATASOURCE": nil, "CONF_KEY": nil, "KEY": nil, "TIMESTAMP": nil, "TIMESTAMP_FORMAT": nil, "VERSION": nil, "EXTRA": nil,
	"FORMAT":            {"json", "binary"},
	"TYPE":              {"mqtt"},
	"SHARED":            {"true", "false"},
	"STRICT_VALIDATION": {"true", "false"},
}

// ParseStream reads a CREATE STREAM statement. Tables, and connectors, formats
// and options that are not supported, are refused by name.
func ParseStream(statement string) (*Stream, error) {
	tree, err := syntax.ParseCreateStream(statement)
	if err != nil {
		return nil, err
	}
	stream := &Stream{Name: tree.Name, Fields: tree.Fields, Options: map[string]string{}}
	for _, option := range tree.Options {
		if err := stream.set(option); err != nil {
			return nil, err
		}
	}
	return stream, nil
}

func (s *Stream) set(option syntax.Option) error {
	allowed, known := streamOptions[option.Key]
	if _, repeated := s.Options[option.Key]; repeated {
		return option.Errorf("the option %s is given twice", option.Key)
	}
	s.Options[option.Key] = option.Value
	switch {
	case !known:
		return option.Errorf("the option %s is not supported", option.Key)
	case allowed != nil && option.Value != "" && !slices.Contains(allowed, strings.ToLower(option.Value)):
		return option.Errorf("%s=%q is not supported: use %s", option.Key, option.Value, strings.Join(allowed, " or "))
	case s.is("FORMAT", "binary") && len(s.Fields) > 0 && (len(s.Fields) > 1 || s.Fields[0].Type.Kind != "bytea"):
		return option.Errorf("a binary stream can declare only one field, of type BYTEA")
	}
	if _, err := datum.ParseTimePattern(s.Options["TIMESTAMP_FORMAT"]); err != nil {
		return option.Errorf("TIMESTAMP_FORMAT: %v", err)
	}
	return nil
}

func (s *Stream) is(option, value string) bool { return strings.EqualFold(s.Options[option], value) }

// declared finds a field by name.
func declared(fields []Field, name string) *Type {
	for i := range fields {
		if fields[i].Name == name {
			return &fields[i].Type
		}
	}
	return nil
}
