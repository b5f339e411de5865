package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	indexKey = "index"
	idKey    = "id"
	// changedSubject wakes the other nodes. They also poll, in case it is lost.
	changedSubject = "denopool.changed"
	pollInterval   = 2 * time.Second
	retryInterval  = 200 * time.Millisecond
	// transfers is how many definitions are read or written at once.
	transfers = 16
)

// index names the key that holds the text of each definition. A bucket has no
// transactions, so a change writes its texts under new keys and then swaps the
// index, provided that nobody else has since it was read.
type index struct {
	Format int         `json:"format"`
	Keys   Definitions `json:"keys"`
}

type jetStreamStore struct {
	*view
	bucket *Bucket
	logger hclog.Logger
	stop   func()

	mu       sync.Mutex
	keys     Definitions // of the index that Current reflects
	revision uint64      // of that index; 0 when the bucket has none
	read     []byte      // the index last parsed; a revision alone can repeat in a bucket made anew
}

// OpenJetStream reads the definitions in the bucket, and follows the changes
// that other nodes make until it is closed. A bucket with no id is given
// knownID, the one that this node last saw, or a new one if that is empty.
func OpenJetStream(ctx context.Context, bucket *Bucket, knownID string, logger hclog.Logger) (Store, error) {
	s := &jetStreamStore{view: newView(), bucket: bucket, logger: logger}
	wake := make(chan struct{}, 1)
	notices, err := bucket.conn.Subscribe(changedSubject, func(*nats.Msg) { signal(wake) })
	if err != nil {
		return nil, unavailable(err)
	}
	if err = s.catchUp(ctx); err == nil {
		s.blank = s.revision == 0
		s.id, err = s.agreeOnID(ctx, knownID)
	}
	if err != nil {
		_ = notices.Unsubscribe()
		return nil, fmt.Errorf("cannot read the bucket %q: %w", bucketName, err)
	}
	following, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var follower sync.WaitGroup
	follower.Go(func() { s.follow(following, wake) })
	s.stop = func() {
		_ = notices.Unsubscribe()
		cancel()
		follower.Wait()
	}
	return s, nil
}

// agreeOnID returns the bucket's id, after giving it one if it has none.
func (s *jetStreamStore) agreeOnID(ctx context.Context, known string) (string, error) {
	proposed := cmp.Or(known, randomID())
	if _, err := s.bucket.swap(ctx, idKey, []byte(proposed), 0); !errors.Is(err, errConflict) {
		return proposed, err
	}
	id, _, err := s.bucket.latest(ctx, idKey)
	if err == nil && known != "" && string(id) != known {
		s.logger.Error("the bucket has another cluster id than this node had: MQTT sessions and spools of the old id are not used by nodes that start from now on",
			"old", known, "new", string(id))
	}
	return string(id), err
}

func (s *jetStreamStore) follow(ctx context.Context, wake <-chan struct{}) {
	reconnected := s.bucket.conn.StatusChanged(nats.CONNECTED)
	defer s.bucket.conn.RemoveStatusListener(reconnected)
	for delay := pollInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-reconnected:
		case <-time.After(delay):
		}
		s.mu.Lock()
		err := s.catchUp(ctx)
		s.mu.Unlock()
		switch {
		case err != nil && delay == pollInterval && ctx.Err() == nil:
			s.logger.Warn("cannot read the definitions; serving those last read", "error", err)
			delay = retryInterval
		case err == nil && delay == retryInterval:
			s.logger.Info("the definitions are up to date again")
			delay = pollInterval
		}
	}
}

// catchUp makes Current reflect the bucket's latest index.
func (s *jetStreamStore) catchUp(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		value, revision, err := s.bucket.latest(ctx, indexKey)
		if err != nil {
			return err
		}
		if revision == 0 {
			return s.refill(ctx)
		}
		if bytes.Equal(value, s.read) && revision == s.revision {
			return nil
		}
		var latest index
		if err := json.Unmarshal(value, &latest); err != nil && latest.Format <= formatVersion {
			return fmt.Errorf("its index is damaged: %w", err)
		}
		if err := checkFormat(latest.Format); err != nil {
			return err
		}
		if err = s.adopt(ctx, latest.Keys, revision); err == nil {
			s.read = value
		}
		// A text is missing when a newer change has just replaced it.
		if !errors.Is(err, jetstream.ErrKeyNotFound) || attempt == 20 {
			return err
		}
		backOff(attempt)
	}
}

// adopt fetches the texts that differ between the known index and keys.
func (s *jetStreamStore) adopt(ctx context.Context, keys Definitions, revision uint64) error {
	changes := keys.changesSince(s.keys)
	err := eachWritten(changes, func(change *change) error {
		text, err := s.bucket.get(ctx, keys[change.kind][change.name])
		change.text = string(text)
		return err
	})
	if err != nil {
		return err
	}
	s.keys, s.revision = keys, revision
	if len(changes) == 0 {
		return nil
	}
	definitions := s.Current().clone()
	for _, change := range changes {
		if change.deleted {
			delete(definitions[change.kind], change.name)
		} else {
			definitions[change.kind][change.name] = change.text
		}
	}
	s.publish(definitions)
	return nil
}

// refill writes this node's definitions into a bucket that has no index. NATS
// coming back without its data must not delete every function and rule.
func (s *jetStreamStore) refill(ctx context.Context) error {
	s.revision = 0
	everything := s.Current().changesSince(nil)
	if len(everything) == 0 {
		return nil
	}
	s.logger.Warn("the bucket has lost its definitions; writing them back")
	if _, err := s.agreeOnID(ctx, s.id); err != nil {
		return err
	}
	err := s.commit(ctx, everything)
	if errors.Is(err, errConflict) {
		return s.catchUp(ctx)
	}
	return err
}

func (s *jetStreamStore) Update(ctx context.Context, edit func(Definitions) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for attempt := 1; ; attempt++ {
		if err := s.catchUp(ctx); err != nil {
			return err
		}
		draft := s.Current().clone()
		if err := edit(draft); err != nil {
			return err
		}
		err := s.commit(ctx, draft.changesSince(s.Current()))
		if err == nil {
			s.publish(draft)
		}
		if !errors.Is(err, errConflict) {
			return err
		}
		backOff(attempt)
	}
}

// commit writes the changed texts and swaps the index.
func (s *jetStreamStore) commit(ctx context.Context, changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	// A caller that leaves must not abandon the swap with its outcome unknown.
	ctx = context.WithoutCancel(ctx)
	keys := s.keys.clone()
	var written, replaced []string
	for _, change := range changes {
		if key, existed := keys[change.kind][change.name]; existed {
			replaced = append(replaced, key)
			delete(keys[change.kind], change.name)
		}
		if !change.deleted {
			key := string(change.kind) + "." + randomID()
			keys[change.kind][change.name] = key
			written = append(written, key)
		}
	}
	err := eachWritten(changes, func(change *change) error {
		_, err := s.bucket.swap(ctx, keys[change.kind][change.name], []byte(change.text), 0)
		return err
	})
	if err != nil {
		s.bucket.purge(ctx, written)
		return err
	}
	value, err := json.Marshal(index{Format: formatVersion, Keys: keys})
	if err != nil {
		return err
	}
	revision, err := s.bucket.swap(ctx, indexKey, value, s.revision)
	if errors.Is(err, ErrUnavailable) {
		return fmt.Errorf("%w; the change may still take effect", err)
	}
	if err != nil {
		s.bucket.purge(ctx, written)
		return fmt.Errorf("the list of definitions: %w", err)
	}
	s.keys, s.revision = keys, revision
	_ = s.bucket.conn.Publish(changedSubject, nil)
	s.bucket.purge(ctx, replaced)
	return nil
}

// eachWritten runs do, concurrently, on every change that is not a deletion.
func eachWritten(changes []change, do func(*change) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(transfers)
	for i := range changes {
		if !changes[i].deleted && failed.Err() == nil {
			group.Go(func() error {
				if err := do(&changes[i]); err != nil {
					return fmt.Errorf("%s %q: %w", changes[i].kind, changes[i].name, err)
				}
				return nil
			})
		}
	}
	return group.Wait()
}

// backOff keeps nodes that collided from colliding again.
func backOff(attempt int) {
	time.Sleep(rand.N(time.Duration(min(attempt, 25)) * 2 * time.Millisecond))
}

func (s *jetStreamStore) Close() error {
	s.stop()
	return nil
}
