package rule

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/denopool/denopool/internal/rule/action"
	"github.com/denopool/denopool/internal/rule/meter"
	"github.com/denopool/denopool/internal/rule/spool"
	"github.com/denopool/denopool/internal/sql"
)

// store is a rule's open folder: its spools, and how far each has been worked off.
type store struct {
	dir      string
	input    *spool.Spool
	outboxes []*outbox

	mu    sync.Mutex
	state state
	saved []byte
}

// outbox holds the messages of the plan's action at the same index.
type outbox struct {
	*spool.Spool
	confirmed atomic.Uint64
}

func (o *outbox) waiting() int64 {
	confirmed := o.confirmed.Load()
	return int64(o.Last() - confirmed)
}

// openStore opens a rule's folder, and fits what an earlier definition left there to this one.
func (r *run) openStore() (_ *store, err error) {
	s := &store{dir: r.runner.folder(r.plan.ID)}
	if s.state, err = readState(s.dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = s.close()
		}
	}()
	// Half of the disk is for the input, and half is shared by the actions.
	limit := r.runner.config.SpoolBytes / 2
	if s.input, err = s.openSpool(inputFolder, limit, r.source.Stage); err != nil {
		return nil, err
	}
	sameStream := s.state.Stream == r.plan.Stream
	s.fitStatement(r)
	orphans := s.fitOutboxes(r.plan.actions)
	for i, stored := range s.state.Outboxes {
		box := &outbox{}
		if box.Spool, err = s.openSpool(stored.Folder, limit/int64(len(r.plan.actions)), r.actions[i].Stage); err != nil {
			return nil, err
		}
		box.confirmed.Store(min(max(stored.Confirmed, box.First()-1), box.Last()))
		s.outboxes = append(s.outboxes, box)
	}
	ended, err := s.fitSessions(r, sameStream)
	if err != nil {
		return nil, err
	}
	if err := s.save(); err != nil {
		return nil, err
	}
	for _, session := range ended {
		r.sessionsLost.Add(1)
		r.log.Warn("the rule has changed its source, which ends its old session and any messages that it held", "client", session.ClientID)
	}
	for _, orphan := range orphans {
		r.log.Info("an action was removed, and with it any results that it had not delivered", "kind", orphan.Kind)
		if err := os.RemoveAll(filepath.Join(s.dir, orphan.Folder)); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *store) openSpool(folder string, limit int64, stage *meter.Stage) (*spool.Spool, error) {
	dir := filepath.Join(s.dir, folder)
	return spool.Open(dir, limit, func(seq uint64) { stage.Fail(fmt.Errorf("skipped the damaged record %d of %s", seq, dir)) })
}

// fitStatement gives the waiting rows, those of open windows too, to a changed statement.
func (s *store) fitStatement(r *run) {
	stored, first, end := &s.state, s.input.First(), s.input.Last()+1
	intact := stored.Next >= first && stored.Next <= end && stored.Checkpoint.Through < end
	if stored.Digest != r.plan.digest || !intact {
		stored.Checkpoint = sql.Checkpoint{}
	}
	stored.Next = min(max(stored.Next, first), end)
	if stored.Stream != "" && stored.Stream != r.plan.Stream && stored.Next < end {
		r.source.Fail(fmt.Errorf("dropped %d messages of the stream %s, which the rule no longer reads", end-stored.Next, stored.Stream))
		stored.Next = end
	}
	stored.Stream, stored.Digest = r.plan.Stream, r.plan.digest
}

// fitOutboxes gives each action its outbox, and returns those left over. An
// unchanged action finds its own wherever it has moved in the list; an edited
// one takes the first free one of its kind, so mending an address loses nothing.
func (s *store) fitOutboxes(actions []plannedAction) []outboxState {
	free := s.state.Outboxes
	fitted := make([]outboxState, len(actions))
	for _, exact := range []bool{true, false} {
		for i, a := range actions {
			at := slices.IndexFunc(free, func(o outboxState) bool { return o.Kind == a.Kind && (!exact || o.Digest == a.digest) })
			if at >= 0 && fitted[i].Folder == "" {
				fitted[i] = free[at]
				free = slices.Delete(free, at, at+1)
			}
		}
	}
	for i, a := range actions {
		if fitted[i].Folder == "" {
			fitted[i] = outboxState{Folder: a.Kind + "-" + rand.Text()[:8], Kind: a.Kind}
		}
		fitted[i].Digest = a.digest
	}
	s.state.Outboxes = fitted
	return free
}

// progress is a point from which the processor can start again.
type progress struct {
	next       uint64
	checkpoint sql.Checkpoint
	batches    []action.Batch
}

func (s *store) progress() progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := progress{next: s.state.Next, checkpoint: s.state.Checkpoint}
	for _, box := range s.state.Outboxes {
		p.batches = append(p.batches, box.Batch)
	}
	return p
}

// mark notes that every result up to the checkpoint is in the outboxes or the writers' batches.
func (s *store) mark(next uint64, checkpoint sql.Checkpoint, writers []*action.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Next, s.state.Checkpoint = max(s.state.Next, next), checkpoint
	for i, writer := range writers {
		s.state.Outboxes[i].Batch = writer.Batch
	}
}

// save syncs the spools, stores the last mark, and trims. The order matters:
// the input may go only when a stored mark is past it, and a mark may be stored
// only when its results are safe.
func (s *store) save() error {
	s.mu.Lock()
	state := s.state
	state.Outboxes, state.Sessions = slices.Clone(state.Outboxes), slices.Clone(state.Sessions)
	s.mu.Unlock()

	err := s.input.Sync()
	for i, box := range s.outboxes {
		state.Outboxes[i].Confirmed = box.confirmed.Load()
		err = errors.Join(err, box.Trim(state.Outboxes[i].Confirmed+1), box.Sync())
	}
	if err != nil {
		return err
	}
	data, err := json.Marshal(state)
	if err != nil {
		return err
	}
	if !bytes.Equal(data, s.saved) {
		if err := writeFile(filepath.Join(s.dir, stateFile), data); err != nil {
			return err
		}
		s.saved = data
	}
	return s.input.Trim(state.Next)
}

// size is the bytes that the spools hold.
func (s *store) size() int64 {
	size := s.input.Size()
	for _, box := range s.outboxes {
		size += box.Size()
	}
	return size
}

func (s *store) close() (err error) {
	if s.input != nil {
		err = s.input.Close()
	}
	for _, box := range s.outboxes {
		err = errors.Join(err, box.Close())
	}
	return err
}
