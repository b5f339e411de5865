package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	bucketName = "denopool"
	// NATS keeps a bucket in a stream, with a subject per key.
	streamName    = "KV_" + bucketName
	subjectPrefix = "$KV." + bucketName + "."

	requestTimeout = 2 * time.Second
	// headerRoom is the part of the payload limit that NATS's own headers take.
	headerRoom = 128
)

var errConflict = errors.New("another node wrote first")

// Bucket is the JetStream key-value bucket that nodes share. It holds their
// definitions and their leases.
type Bucket struct {
	conn     *nats.Conn
	replicas int
	manager  jetstream.KeyValueManager
	kv       jetstream.KeyValue
	// streams reads from the stream's leader, where kv may ask a replica that lags.
	streams nats.JetStreamManager
}

// OpenBucket opens the bucket, or creates it with that many replicas. The
// connection must not buffer while it reconnects, or a refused change could
// be applied later.
func OpenBucket(ctx context.Context, conn *nats.Conn, replicas int) (*Bucket, error) {
	manager, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	streams, err := conn.JetStream()
	if err != nil {
		return nil, err
	}
	b := &Bucket{conn: conn, replicas: replicas, manager: manager, streams: streams}
	err = b.request(ctx, func(ctx context.Context) (err error) {
		b.kv, err = manager.KeyValue(ctx, bucketName)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			b.kv, err = b.create(ctx)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open the JetStream bucket %q: %w", bucketName, err)
	}
	return b, nil
}

func (b *Bucket) create(ctx context.Context) (jetstream.KeyValue, error) {
	return b.manager.CreateKeyValue(ctx, jetstream.KeyValueConfig{
		Bucket:      bucketName,
		Description: "denopool's functions, streams, rules and leases",
		Replicas:    b.replicas,
	})
}

// request bounds one exchange with NATS and marks its failure as ErrUnavailable.
func (b *Bucket) request(ctx context.Context, exchange func(context.Context) error) error {
	if !b.conn.IsConnected() {
		return fmt.Errorf("%w: NATS is unreachable", ErrUnavailable)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := exchange(ctx); err != nil {
		return unavailable(err)
	}
	return nil
}

func unavailable(cause error) error {
	return fmt.Errorf("%w: NATS: %w", ErrUnavailable, cause)
}

// latest returns the newest value of key and its revision, which is 0 if it has none.
func (b *Bucket) latest(ctx context.Context, key string) (value []byte, revision uint64, err error) {
	err = b.request(ctx, func(ctx context.Context) error {
		message, err := b.streams.GetLastMsg(streamName, subjectPrefix+key, nats.Context(ctx))
		switch {
		case err == nil:
			value, revision = message.Data, message.Sequence
		case errors.Is(err, nats.ErrMsgNotFound):
			err = nil
		case errors.Is(err, nats.ErrStreamNotFound):
			_, err = b.create(ctx)
		}
		return err
	})
	return value, revision, err
}

// get returns the value of a key that is written only once.
func (b *Bucket) get(ctx context.Context, key string) (value []byte, err error) {
	err = b.request(ctx, func(ctx context.Context) error {
		entry, err := b.kv.Get(ctx, key)
		if err == nil {
			value = entry.Value()
		}
		return err
	})
	return value, err
}

// swap writes key if it is still at revision, and returns its new revision.
func (b *Bucket) swap(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	if limit := b.conn.MaxPayload(); int64(len(value)+headerRoom) > limit {
		return 0, fmt.Errorf("%w: it takes %d bytes, and the NATS server's payload limit (max_payload) is %d",
			ErrTooLarge, len(value)+headerRoom, limit)
	}
	err := b.request(ctx, func(ctx context.Context) (err error) {
		revision, err = b.kv.Update(ctx, key, value, revision)
		return err
	})
	if errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return 0, errConflict
	}
	return revision, err
}

// purge removes keys without leaving a marker for each, as deleting would.
// A key that stays behind only takes up room, so failures are not reported.
func (b *Bucket) purge(ctx context.Context, keys []string) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for _, key := range keys {
		group.Go(func() error {
			return b.request(ctx, func(ctx context.Context) error {
				return b.streams.PurgeStream(streamName, &nats.StreamPurgeRequest{Subject: subjectPrefix + key}, nats.Context(ctx))
			})
		})
	}
	_ = group.Wait()
}
