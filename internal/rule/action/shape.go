package action

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"text/template"

	"github.com/denopool/denopool/internal/rule/settings"
	"github.com/denopool/denopool/internal/sql"
)

// shape holds the settings that turn results into payloads.
type shape struct {
	SendSingle     bool              `json:"sendSingle"`
	OmitIfEmpty    bool              `json:"omitIfEmpty"`
	Fields         []string          `json:"fields"`
	ExcludeFields  []string          `json:"excludeFields"`
	DataField      string            `json:"dataField"`
	DataTemplate   string            `json:"dataTemplate"`
	Format         string            `json:"format"`
	BatchSize      int               `json:"batchSize"`
	LingerInterval settings.Duration `json:"lingerInterval"`

	template *template.Template
}

func (s *shape) check() (err error) {
	switch {
	case s.Format != "" && !strings.EqualFold(s.Format, "json"):
		return fmt.Errorf("format %q is not supported: use json, or a dataTemplate for text", s.Format)
	case s.BatchSize < 0:
		return errors.New("batchSize must not be negative")
	case len(s.Fields) > 0 && len(s.ExcludeFields) > 0:
		return errors.New("fields and excludeFields cannot both be set")
	case s.DataTemplate != "":
		s.template, err = parseTemplate("dataTemplate", s.DataTemplate)
	}
	return err
}

func (s *shape) batched() bool { return s.BatchSize > 0 || s.LingerInterval > 0 }

// render appends the payload for a row or a slice of rows. As in eKuiper the
// template comes first, then dataField, then fields. It appends nothing if
// dataField names no value.
func (s *shape) render(dst []byte, data any) ([]byte, error) {
	if s.template != nil {
		text, err := expand(s.template, data)
		if err != nil || s.DataField == "" && len(s.Fields)+len(s.ExcludeFields) == 0 {
			return append(dst, text...), err
		}
		data = nil
		if err := json.Unmarshal([]byte(text), &data); err != nil {
			return dst, fmt.Errorf("dataField and fields need JSON from the dataTemplate: %w", err)
		}
	}
	if s.DataField != "" {
		rows, err := rowsOf(data)
		if err != nil || len(rows) == 0 || rows[0][s.DataField] == nil {
			return dst, err
		}
		data = rows[0][s.DataField]
	}
	if len(s.Fields)+len(s.ExcludeFields) > 0 {
		rows, err := rowsOf(data)
		if err != nil {
			return dst, err
		}
		kept := make([]map[string]any, len(rows))
		for i, row := range rows {
			kept[i] = s.keepFields(row)
		}
		if _, single := data.(map[string]any); single {
			data = kept[0]
		} else {
			data = kept
		}
	}
	return sql.AppendJSON(dst, data), nil
}

func (s *shape) keepFields(row map[string]any) map[string]any {
	kept := make(map[string]any, len(s.Fields))
	if len(s.Fields) == 0 {
		maps.Copy(kept, row)
	}
	for _, name := range s.Fields {
		kept[name] = row[name]
	}
	for _, name := range s.ExcludeFields {
		delete(kept, name)
	}
	return kept
}

var errNotRows = errors.New("dataField and fields need an object or an array of objects")

func rowsOf(data any) ([]map[string]any, error) {
	switch data := data.(type) {
	case map[string]any:
		return []map[string]any{data}, nil
	case []map[string]any:
		return data, nil
	case []any:
		rows := make([]map[string]any, len(data))
		for i, item := range data {
			var ok bool
			if rows[i], ok = item.(map[string]any); !ok {
				return nil, errNotRows
			}
		}
		return rows, nil
	}
	return nil, errNotRows
}
