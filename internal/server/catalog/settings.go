package catalog

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/denopool/denopool/internal/rule"
	"github.com/denopool/denopool/internal/store"
)

// SettingsName is the name under which settings are stored.
func SettingsName(ref rule.SettingsRef) string {
	return ref.Section + "/" + ref.Kind + "/" + ref.Key
}

// Settings returns the settings of one kind of source or action, by key, with their secrets masked.
func (c *Catalog) Settings(section, kind string) map[string]json.RawMessage {
	settings := map[string]json.RawMessage{}
	for key, value := range groupSettings(c.store.Current()[store.Settings], section)[kind] {
		settings[key] = rule.Mask(value)
	}
	return settings
}

// PutSettings adds or replaces named settings. Rules read them when they start.
func (c *Catalog) PutSettings(ctx context.Context, ref rule.SettingsRef, data []byte) error {
	return c.store.Update(ctx, func(d store.Definitions) error {
		unmasked, err := rule.Unmask(data, []byte(d[store.Settings][SettingsName(ref)]))
		if err != nil {
			return err
		}
		return writeSettings(d, ref, unmasked)
	})
}

func writeSettings(d store.Definitions, ref rule.SettingsRef, data []byte) error {
	if err := rule.CheckSettings(ref.Section, ref.Kind, data); err != nil {
		return err
	}
	name := SettingsName(ref)
	return write(d, store.Settings, name, name, string(data))
}

// groupSettings arranges the stored settings of a section by kind, then key.
func groupSettings(stored map[string]string, section string) map[string]map[string]json.RawMessage {
	grouped := map[string]map[string]json.RawMessage{}
	for name, text := range stored {
		if rest, inSection := strings.CutPrefix(name, section+"/"); inSection {
			kind, key, _ := strings.Cut(rest, "/")
			if grouped[kind] == nil {
				grouped[kind] = map[string]json.RawMessage{}
			}
			grouped[kind][key] = json.RawMessage(text)
		}
	}
	return grouped
}
