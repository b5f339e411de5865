package catalog

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/denopool/denopool/internal/server/function"
	"github.com/denopool/denopool/internal/store"
)

// Function returns the JSON of a script function.
func (c *Catalog) Function(id string) (json.RawMessage, error) {
	text, err := find(c.store.Current(), store.Function, id)
	return json.RawMessage(text), err
}

// PutFunction stores a script function and returns its id. It replaces the one
// named target, and with no target must be new.
func (c *Catalog) PutFunction(ctx context.Context, target string, data []byte) (string, error) {
	id, text, err := c.checkFunction(ctx, data)
	if err != nil {
		return "", err
	}
	return id, c.store.Update(ctx, func(d store.Definitions) error { return write(d, store.Function, target, id, text) })
}

// checkFunction tries a posted function, and returns its id and the text to store.
func (c *Catalog) checkFunction(ctx context.Context, data []byte) (id, text string, err error) {
	definition, err := function.Parse(data)
	if err != nil {
		return "", "", err
	}
	if definition, err = c.functions.Check(ctx, definition); err != nil {
		return "", "", err
	}
	return definition.ID, marshal(definition), nil
}

// marshal writes a value that cannot fail to encode, leaving <, > and & as people wrote them.
func marshal(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n")
}
