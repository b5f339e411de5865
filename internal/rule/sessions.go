package rule

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/denopool/denopool/internal/rule/mqtt"
)

const (
	sweepInterval = 2 * time.Second
	// sessionPatience is how long a broker that may be gone for good is tried.
	sessionPatience = 7 * 24 * time.Hour
)

// sessions ends the broker sessions that no rule needs any more. Each is a file
// until its broker has answered, so neither an outage nor a restart leaves one behind.
type sessions struct {
	dir string
	log hclog.Logger

	mu sync.Mutex
	// busy holds the files being settled: a late second attempt would end the session of a new rule.
	busy map[string]bool
}

var errSessionEnding = errors.New("the session of an earlier rule with this id is being ended")

func (s *sessions) path(session mqtt.Broker) string {
	return filepath.Join(s.dir, digest(session.Server, session.ClientID)+".json")
}

// end has a session ended as soon as its broker can be reached.
func (s *sessions) end(session mqtt.Broker) error {
	data, err := json.Marshal(session)
	if err != nil {
		return err
	}
	return writeFile(s.path(session), data)
}

// settle ends the session now, if it is waiting for that. It connects with the
// given settings, whose password may be newer than the stored one.
func (s *sessions) settle(ctx context.Context, session mqtt.Broker) error {
	path := s.path(session)
	s.mu.Lock()
	busy := s.busy[path]
	s.busy[path] = true
	s.mu.Unlock()
	if busy {
		return errSessionEnding
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.busy, path)
	}()
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := mqtt.EndSession(ctx, session); err != nil {
		if time.Since(info.ModTime()) < sessionPatience || ctx.Err() != nil {
			return err
		}
		s.log.Warn("gave up ending a deleted rule's session", "client", session.ClientID, "error", err.Error())
	}
	return os.Remove(path)
}

// sweep settles what is waiting, until ctx ends.
func (s *sessions) sweep(ctx context.Context) {
	for ctx.Err() == nil {
		files, _ := os.ReadDir(s.dir) // there is no folder before the first session ends
		for _, file := range files {
			var session mqtt.Broker
			if data, err := os.ReadFile(filepath.Join(s.dir, file.Name())); err == nil && json.Unmarshal(data, &session) == nil {
				if err := s.settle(ctx, session); err != nil {
					s.log.Debug("cannot end a session yet", "client", session.ClientID, "error", err.Error())
				}
			}
		}
		select {
		case <-time.After(sweepInterval):
		case <-ctx.Done():
		}
	}
}
