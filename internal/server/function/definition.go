// Package function keeps the server's script functions in its pool, and calls
// them with JSON on behalf of HTTP and NATS clients.
package function

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/denopool/denopool/pool"
)

var validID = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// Definition is a script function as it is posted, stored and exported. The
// first four fields are eKuiper's.
type Definition struct {
	ID          string `json:"id"`
	Description string `json:"description"`
	Script      string `json:"script"`
	IsAgg       bool   `json:"isAgg"`

	// Filename is shown in stacks, and selects TypeScript by its ending.
	Filename string `json:"filename,omitempty"`
	// Func is the function of the script that the id stands for, if it has another name.
	Func    string   `json:"func,omitempty"`
	Timeout Duration `json:"timeout,omitzero"`
	Tenant  string   `json:"tenant,omitempty"`
	// AllowNet and DenyNet narrow the server's network. An empty AllowNet, unlike a missing one, allows nothing.
	AllowNet []string `json:"allowNet,omitzero"`
	DenyNet  []string `json:"denyNet,omitempty"`
}

// Parse reads a definition and checks all of it but the script.
func Parse(data []byte) (Definition, error) {
	var d Definition
	if err := json.Unmarshal(data, &d); err != nil {
		return d, fmt.Errorf("invalid function JSON: %w", err)
	}
	if d.ID == "" {
		return d, errors.New("id cannot be empty")
	}
	if !validID.MatchString(d.ID) {
		return d, fmt.Errorf("id %.64q contains invalid characters: only letters, digits, hyphens and underscores are allowed", d.ID)
	}
	return d, d.network().Err()
}

// Entry names the function that is called when a caller gives only the id.
func (d Definition) Entry() string { return cmp.Or(d.Func, d.ID) }

func (d Definition) network() pool.Network {
	if d.AllowNet == nil {
		return pool.Deny(d.DenyNet...)
	}
	return pool.Allow(d.AllowNet...).Except(d.DenyNet...)
}

// Duration is written as text such as "1.5s". As in eKuiper, a number is read as milliseconds.
type Duration time.Duration

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalJSON implements [json.Unmarshaler].
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data) + "ms"
	}
	parsed, err := time.ParseDuration(cmp.Or(text, "0"))
	if err != nil || parsed < 0 {
		return fmt.Errorf(`timeout is %.64s: it must be a duration such as "2s", or a number of milliseconds`, data)
	}
	*d = Duration(parsed)
	return nil
}
