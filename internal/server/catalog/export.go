package catalog

import (
	"fmt"
	"maps"

	"github.com/denopool/denopool/internal/rule"
	"github.com/denopool/denopool/internal/store"
)

// Ruleset is eKuiper's export of streams and rules. Each section maps names to text.
type Ruleset struct {
	Streams map[string]string `json:"streams"`
	Tables  map[string]string `json:"tables"`
	Rules   map[string]string `json:"rules"`
}

// Export is eKuiper's export of everything. An import reports its errors in the same shape.
type Export struct {
	Ruleset
	NativePlugins    map[string]string `json:"nativePlugins"`
	PortablePlugins  map[string]string `json:"portablePlugins"`
	SourceConfig     map[string]string `json:"sourceConfig"`
	SinkConfig       map[string]string `json:"sinkConfig"`
	ConnectionConfig map[string]string `json:"connectionConfig"`
	Service          map[string]string `json:"Service"`
	Schema           map[string]string `json:"Schema"`
	Uploads          map[string]string `json:"uploads"`
	Scripts          map[string]string `json:"scripts"`
}

func newExport() *Export {
	e := new(Export)
	for _, section := range e.sections() {
		*section = map[string]string{}
	}
	return e
}

func (e *Export) sections() map[string]*map[string]string {
	sections := e.unsupportedSections()
	maps.Copy(sections, e.settingsSections())
	maps.Copy(sections, map[string]*map[string]string{"streams": &e.Streams, "rules": &e.Rules, "scripts": &e.Scripts})
	return sections
}

func (e *Export) settingsSections() map[string]*map[string]string {
	return map[string]*map[string]string{rule.SourceSettings: &e.SourceConfig, rule.SinkSettings: &e.SinkConfig}
}

func (e *Export) unsupportedSections() map[string]*map[string]string {
	return map[string]*map[string]string{
		"tables": &e.Tables, "native plugins": &e.NativePlugins, "portable plugins": &e.PortablePlugins,
		"shared connections": &e.ConnectionConfig, "external services": &e.Service, "schemas": &e.Schema, "uploads": &e.Uploads,
	}
}

// Export returns every definition, secrets included.
func (c *Catalog) Export() (*Export, error) { return export(c.store.Current()) }

// ExportRules returns those rules, with the streams, functions and settings that they use.
func (c *Catalog) ExportRules(ids []string) (*Export, error) {
	all := c.store.Current()
	chosen := store.Definitions{store.Function: {}, store.Stream: {}, store.Rule: {}, store.Settings: {}}
	choose := func(kind store.Kind, name string) {
		if text, found := all[kind][name]; found {
			chosen[kind][name] = text
		}
	}
	for _, id := range ids {
		record, err := findRule(all, id)
		if err != nil {
			return nil, err
		}
		plan, err := c.planJSON(all, id, []byte(record.Definition))
		if err != nil {
			return nil, fmt.Errorf("rule %q: %w", id, err)
		}
		choose(store.Rule, id)
		choose(store.Stream, plan.Stream)
		for _, script := range plan.Scripts {
			choose(store.Function, script)
		}
		for _, ref := range plan.Settings {
			choose(store.Settings, SettingsName(ref))
		}
	}
	return export(chosen)
}

func export(d store.Definitions) (*Export, error) {
	e := newExport()
	maps.Copy(e.Scripts, d[store.Function])
	maps.Copy(e.Streams, d[store.Stream])
	for id := range d[store.Rule] {
		record, err := findRule(d, id)
		if err != nil {
			return nil, err
		}
		e.Rules[id] = record.Definition
	}
	for name, section := range e.settingsSections() {
		for kind, settings := range groupSettings(d[store.Settings], name) {
			(*section)[kind] = marshal(settings)
		}
	}
	return e, nil
}
