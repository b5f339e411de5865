package rule

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/denopool/denopool/internal/rule/settings"
	"github.com/denopool/denopool/internal/sql"
)

const (
	maxIDBytes = 200 // an id is part of a folder's name
	maxActions = 64
)

var validID = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// Definition is a rule's JSON, checked as far as it can be without a catalog.
type Definition struct {
	ID string
	// Name defaults to ID.
	Name    string
	SQL     string
	Version string
	Tags    []string
	// Triggered is true unless the JSON says otherwise.
	Triggered bool

	options options
	actions []map[string]json.RawMessage
}

// options are the rule options that mean something here. The others tune
// eKuiper's buffers, checkpoints, restarts and logs, and change no result.
type options struct {
	IsEventTime   bool              `json:"isEventTime"`
	LateTolerance settings.Duration `json:"lateTolerance"`
	SendError     bool              `json:"sendError"`
	SendNilField  bool              `json:"sendNilField"`
	Shared        bool              `json:"shared"`
	QoS           int               `json:"qos"`
	Plan          struct {
		Window struct {
			SendTwice bool `json:"enableSendSlidingWindowTwice"`
		} `json:"windowOption"`
	} `json:"planOptimizeStrategy"`
}

// Parse reads a rule's JSON. A non-empty id, from a path or the key of an
// export, stands in for a missing one and must match any other.
func Parse(data []byte, id string) (*Definition, error) {
	definition, err := parse(data, id)
	if err != nil {
		return nil, fmt.Errorf("invalid rule: %w", err)
	}
	return definition, nil
}

func parse(data []byte, id string) (*Definition, error) {
	data, err := unicode.UTF8BOM.NewDecoder().Bytes(data)
	if err != nil {
		return nil, err
	}
	wire := struct {
		Definition
		Options json.RawMessage
		Actions []map[string]json.RawMessage
	}{Definition: Definition{Triggered: true}}
	if err := settings.Decode(data, &wire, "graph", "temp"); err != nil {
		return nil, err
	}
	d := &wire.Definition
	d.ID = cmp.Or(d.ID, id)
	d.Name = cmp.Or(d.Name, d.ID)
	d.actions = wire.Actions
	actions := 0
	for _, entry := range d.actions {
		actions += len(entry)
	}
	switch {
	case d.ID == "":
		return nil, errors.New("id is missing")
	case len(d.ID) > maxIDBytes || !validID.MatchString(d.ID):
		return nil, fmt.Errorf("id %.200q must be at most %d letters, digits, hyphens and underscores", d.ID, maxIDBytes)
	case id != "" && d.ID != id:
		return nil, fmt.Errorf("its id is %q, not %q", d.ID, id)
	case strings.TrimSpace(d.SQL) == "":
		return nil, errors.New("sql is missing")
	case actions == 0:
		return nil, errors.New("actions are missing")
	case actions > maxActions:
		return nil, fmt.Errorf("it has %d actions: the limit is %d", actions, maxActions)
	}
	if err := d.options.parse(wire.Options); err != nil {
		return nil, fmt.Errorf("options: %w", err)
	}
	return d, nil
}

func (o *options) parse(data json.RawMessage) error {
	o.LateTolerance = settings.Duration(sql.DefaultLateTolerance)
	if data == nil {
		return nil
	}
	if err := settings.Decode(data, o, "sendMetaToSink", "cron", "duration", "cronDatetimeRange"); err != nil {
		return err
	}
	if o.QoS != 0 && o.QoS != 1 {
		return fmt.Errorf("qos %d is not supported: every rule runs at least once, as with qos 1", o.QoS)
	}
	if o.Plan.Window.SendTwice {
		return errors.New("enableSendSlidingWindowTwice is not supported")
	}
	return nil
}
