package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

// A holder gives up well before the others take over, so that the two never
// overlap. Each side times this on its own clock: clocks need not agree.
const (
	renewInterval = 1500 * time.Millisecond
	holdFor       = 6 * time.Second
	takeOverAfter = 9 * time.Second

	releasedSubject = "denopool.released."
)

// Lease is one node's claim to something that only one node may do at a time.
// It is not safe for concurrent use.
type Lease struct {
	bucket *Bucket
	name   string
	holder string // tells this claim from every other

	revision uint64    // the latest read or written
	since    time.Time // when that revision was first read, or its write was sent
	held     bool      // that revision is this claim's
}

// Lease returns a claim, not yet held, to the lease of that name.
func (b *Bucket) Lease(name string) *Lease {
	return &Lease{bucket: b, name: name, holder: randomID()}
}

func (l *Lease) key() string { return "lease." + l.name }

// TryAcquire takes the lease if it is free, or if its holder has been silent
// since an earlier try for long enough.
func (l *Lease) TryAcquire(ctx context.Context) bool {
	holder, revision, err := l.bucket.latest(ctx, l.key())
	// After an outage the holder gets its full time to come back.
	if err != nil || revision != l.revision || l.since.IsZero() {
		l.revision, l.since, l.held = revision, time.Now(), string(holder) == l.holder
	}
	available := len(holder) == 0 || l.held || time.Since(l.since) >= takeOverAfter
	return err == nil && available && l.write(ctx) == nil
}

// Acquire waits for the lease, and fails only when ctx ends. Meanwhile it calls
// heldElsewhere each time it sees that another node has taken or renewed it.
func (l *Lease) Acquire(ctx context.Context, heldElsewhere func()) error {
	released := make(chan struct{}, 1)
	if notices, err := l.bucket.conn.Subscribe(releasedSubject+l.name, func(*nats.Msg) { signal(released) }); err == nil {
		defer notices.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	}
	for seen := l.revision; !l.TryAcquire(ctx); seen = l.revision {
		if seen != 0 && l.revision > seen {
			heldElsewhere()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-released:
		case <-time.After(renewInterval):
		}
	}
	return nil
}

// Keep renews a lease that is held until ctx ends, when it returns nil, or
// until it cannot, when it returns why. The caller must then stop at once.
func (l *Lease) Keep(ctx context.Context) error {
	var failure error
	for {
		expiry := l.since.Add(holdFor)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(renewInterval, time.Until(expiry))):
		}
		if time.Now().After(expiry) {
			return fmt.Errorf("the lease was not renewed in time: %w", cmp.Or(failure, context.DeadlineExceeded))
		}
		// A renewal is seen through even if ctx ends, so that Release knows the revision.
		renewing, cancel := context.WithDeadline(context.WithoutCancel(ctx), expiry)
		failure = l.renew(renewing)
		cancel()
		if errors.Is(failure, errConflict) {
			return errors.New("another node has taken the lease")
		}
	}
}

func (l *Lease) renew(ctx context.Context) error {
	err := l.write(ctx)
	if !errors.Is(err, errConflict) {
		return err
	}
	// An earlier renewal may have arrived although its reply did not.
	holder, revision, err := l.bucket.latest(ctx, l.key())
	if err != nil {
		return err
	}
	if string(holder) != l.holder {
		return errConflict
	}
	l.revision = revision
	return l.write(ctx)
}

func (l *Lease) write(ctx context.Context) error {
	sent := time.Now()
	revision, err := l.bucket.swap(ctx, l.key(), []byte(l.holder), l.revision)
	if err == nil {
		l.revision, l.since, l.held = revision, sent, true
	}
	return err
}

// Release frees the lease if it is held, so that the others need not wait for it to lapse.
func (l *Lease) Release(ctx context.Context) {
	if !l.held {
		return
	}
	l.held = false
	if _, err := l.bucket.swap(ctx, l.key(), nil, l.revision); err == nil {
		_ = l.bucket.conn.Publish(releasedSubject+l.name, nil)
	}
}
