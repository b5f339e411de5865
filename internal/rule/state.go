package rule

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"

	"github.com/denopool/denopool/internal/rule/action"
	"github.com/denopool/denopool/internal/rule/mqtt"
	"github.com/denopool/denopool/internal/sql"
)

// formatVersion covers a rule's whole folder: the state file and the spools' records.
const formatVersion = 1

const (
	stateFile   = "state.json"
	inputFolder = "input"
)

// state is what a rule's folder says about its spools.
type state struct {
	Format int `json:"format"`
	// Stream and Digest are those of the plan that made the checkpoint.
	Stream string `json:"stream"`
	Digest string `json:"digest"`
	// Next is the oldest input record still needed.
	Next       uint64         `json:"next"`
	Checkpoint sql.Checkpoint `json:"checkpoint"`
	Outboxes   []outboxState  `json:"outboxes"`
	// Sessions are those that this rule has made at a broker, which deleting it must end. The current one is first.
	Sessions []sessionState `json:"sessions"`
}

type sessionState struct {
	mqtt.Broker
	Filter string `json:"filter"`
	// Superseded says that its messages are yet to be taken over.
	Superseded bool `json:"superseded,omitempty"`
	// Subscribed says that the broker has confirmed the subscription, at this QoS.
	Subscribed bool `json:"subscribed,omitempty"`
	// Shared says that the session is this node's alone.
	Shared bool `json:"shared,omitempty"`
}

type outboxState struct {
	Folder string `json:"folder"`
	// Kind and Digest are those of the action that it belongs to.
	Kind      string       `json:"kind"`
	Digest    string       `json:"digest"`
	Confirmed uint64       `json:"confirmed"`
	Batch     action.Batch `json:"batch,omitzero"`
}

// unusableState is the error for a state file that no retry can read.
type unusableState struct{ error }

// readState gives an empty state for a rule that has never run.
func readState(dir string) (state, error) {
	path := filepath.Join(dir, stateFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state{Format: formatVersion}, nil
	} else if err != nil {
		return state{}, err
	}
	var s state
	err = json.Unmarshal(data, &s)
	switch {
	case s.Format > formatVersion:
		return state{}, unusableState{fmt.Errorf("%s has format %d, and this denopool reads format %d: upgrade it", path, s.Format, formatVersion)}
	case err != nil:
		return state{}, unusableState{fmt.Errorf("%s is damaged (%w): remove it to process the whole spool again", path, err)}
	}
	return s, nil
}

// writeFile replaces a file whole or not at all. Only its owner may read it.
func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(data))
}
