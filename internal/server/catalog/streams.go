package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/denopool/denopool/internal/sql"
	"github.com/denopool/denopool/internal/store"
)

// ErrStream marks a CREATE STREAM statement that was refused.
var ErrStream = errors.New("stream")

// StreamDescription is a stream in the shape that eKuiper gives it.
type StreamDescription struct {
	Name         string
	StreamFields []fieldDescription
	Options      map[string]any
	StreamType   int
	Statement    *string
}

type fieldDescription struct {
	FieldType any
	Name      string
}

// optionNames has the options whose described name is not just the lower case.
var optionNames = map[string]string{"CONF_KEY": "confKey", "STRICT_VALIDATION": "strictValidation", "TIMESTAMP_FORMAT": "timestampFormat"}

// Stream describes a stream.
func (c *Catalog) Stream(name string) (*StreamDescription, error) {
	statement, err := find(c.store.Current(), store.Stream, name)
	if err != nil {
		return nil, err
	}
	stream, err := sql.ParseStream(statement)
	if err != nil {
		return nil, err
	}
	options := map[string]any{}
	for option, value := range stream.Options {
		name, special := optionNames[option]
		if !special {
			name = strings.ToLower(option)
		}
		options[name] = value
		if option == "SHARED" || option == "STRICT_VALIDATION" {
			options[name] = strings.EqualFold(value, "true")
		}
	}
	return &StreamDescription{Name: stream.Name, StreamFields: describeFields(stream.Fields), Options: options}, nil
}

func describeFields(fields []sql.Field) []fieldDescription {
	var described []fieldDescription
	for _, field := range fields {
		described = append(described, fieldDescription{FieldType: describeType(field.Type), Name: field.Name})
	}
	return described
}

func describeType(t sql.Type) any {
	switch {
	case t.Element != nil:
		return map[string]any{"Type": t.Kind, "ElementType": describeType(*t.Element)}
	case t.Fields != nil:
		return map[string]any{"Type": t.Kind, "Fields": describeFields(t.Fields)}
	default:
		return t.Kind
	}
}

// PutStream stores a CREATE STREAM statement and returns the stream's name. It
// replaces the one named target, and with no target must be new.
func (c *Catalog) PutStream(ctx context.Context, target, statement string) (name string, err error) {
	err = c.store.Update(ctx, func(d store.Definitions) error {
		if name, err = writeStream(d, target, statement); err != nil {
			return fmt.Errorf("%w refused: %w", ErrStream, err)
		}
		return nil
	})
	return name, err
}

func writeStream(d store.Definitions, target, statement string) (string, error) {
	stream, err := sql.ParseStream(statement)
	if err != nil {
		return "", err
	}
	return stream.Name, write(d, store.Stream, target, stream.Name, statement)
}

func checkStreamUnused(d store.Definitions, name string) error {
	for _, id := range slices.Sorted(maps.Keys(d[store.Rule])) {
		if record, err := findRule(d, id); err == nil && record.Stream == name {
			return fmt.Errorf("stream %q is read by rule %q: delete the rule first", name, id)
		}
	}
	return nil
}
