package rule

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/denopool/denopool/internal/rule/action"
	"github.com/denopool/denopool/internal/rule/mqtt"
	"github.com/denopool/denopool/internal/rule/settings"
	"github.com/denopool/denopool/pool"
)

// Script is a script function as a rule sees it.
type Script struct {
	Module pool.Module
	// Func is the function to call in Module.
	Func  string
	IsAgg bool
	// Timeout is the pool's if zero.
	Timeout time.Duration
}

// Catalog is where a rule's names are looked up. It is read during Runner.Plan only.
type Catalog interface {
	// Stream returns a stream's CREATE STREAM statement.
	Stream(name string) (statement string, ok bool)
	// Script returns a script function.
	Script(id string) (Script, bool)
	// Settings returns one JSON object of named settings, for a kind of connector such as "mqtt".
	Settings(section, kind, key string) (json.RawMessage, bool)
}

// The sections of named settings, as an export calls them.
const (
	// SourceSettings are chosen by a stream's CONF_KEY. The key "default" applies to every stream.
	SourceSettings = "sourceConfig"
	// SinkSettings are chosen by an action's resourceId.
	SinkSettings = "sinkConfig"
)

// SettingsRef names one object of settings.
type SettingsRef struct{ Section, Kind, Key string }

// CheckSettings refuses named settings that no rule could use.
func CheckSettings(section, kind string, data json.RawMessage) error {
	if section == SinkSettings {
		return action.CheckLayer(kind, data)
	}
	if kind != "mqtt" {
		return fmt.Errorf("the source %q is not supported: use mqtt", kind)
	}
	broker := mqtt.Broker{Server: "tcp://localhost"} // the server may come from another layer
	if err := settings.Decode(data, &broker, mqtt.Unsupported...); err != nil {
		return err
	}
	broker.TLS = settings.TLS{} // files are looked for when a rule needs them
	return broker.Check()
}
