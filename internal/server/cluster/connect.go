// Package cluster is a node's life on NATS: its connection, the service that
// answers calls, and the questions that nodes and operators ask of other nodes.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/denopool/denopool/internal/store"
)

const (
	reconnectWait = 250 * time.Millisecond
	joinWait      = time.Second
	// JetStream's errors while its servers have no leader, and while too few are up for the replicas.
	electingCode = 10008
	noPeersCode  = 10005
)

// Config says how to reach NATS. All but URL are optional, and name files.
type Config struct {
	// URL may list several servers, and carry a user and password or a token.
	URL         string
	Credentials string
	NKey        string
	CA          string
	Cert, Key   string
}

// Connect makes one attempt to connect. Its errors do not show the URL's secrets.
func (c Config) Connect(options ...nats.Option) (*nats.Conn, error) {
	if c.Credentials != "" {
		options = append(options, nats.UserCredentials(c.Credentials))
	}
	if c.NKey != "" {
		nkey, err := nats.NkeyOptionFromSeed(c.NKey)
		if err != nil {
			return nil, fmt.Errorf("cannot read the NATS nkey: %w", err)
		}
		options = append(options, nkey)
	}
	if c.CA != "" {
		options = append(options, nats.RootCAs(c.CA))
	}
	if c.Cert != "" || c.Key != "" {
		options = append(options, nats.ClientCert(c.Cert, c.Key))
	}
	conn, err := nats.Connect(c.URL, options...)
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		return nil, errors.New("the NATS URL is malformed: it should look like nats://user:password@host:4222")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS: %w", err)
	}
	return conn, nil
}

// Node is this server as a member of a cluster.
type Node struct {
	Name   string
	Bucket *store.Bucket
	conn   *nats.Conn
}

// Join connects and opens the bucket, creating it with that many replicas if
// need be. It waits for a NATS that is down, but not for one that says no.
func Join(ctx context.Context, config Config, name string, replicas int, logger hclog.Logger) (*Node, error) {
	return await(ctx, logger, temporary, func() (*Node, error) { return join(ctx, config, name, replicas, logger) })
}

// OpenStore is [store.OpenJetStream], but waits for a bucket that does not answer, as during an election.
func (n *Node) OpenStore(ctx context.Context, knownID string, logger hclog.Logger) (store.Store, error) {
	unavailable := func(err error) bool { return errors.Is(err, store.ErrUnavailable) }
	return await(ctx, logger, unavailable, func() (store.Store, error) { return store.OpenJetStream(ctx, n.Bucket, knownID, logger) })
}

func await[T any](ctx context.Context, logger hclog.Logger, mayPass func(error) bool, try func() (T, error)) (T, error) {
	for attempt := 0; ; attempt++ {
		result, err := try()
		if !mayPass(err) {
			return result, err
		}
		if attempt%30 == 0 {
			logger.Warn("waiting for NATS", "error", err)
		}
		select {
		case <-ctx.Done():
			return result, ctx.Err()
		case <-time.After(joinWait):
		}
	}
}

func join(ctx context.Context, config Config, name string, replicas int, logger hclog.Logger) (*Node, error) {
	conn, err := config.Connect(
		nats.Name("denopool "+name),
		nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait), nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(5*time.Second),
		// What is refused during an outage must not be sent after it.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				logger.Warn("NATS is unreachable: calls over HTTP go on, changes are refused", "error", err)
			}
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) { logger.Info("reconnected to NATS", "server", conn.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			logger.Error("NATS reports an error", "error", err)
		}),
	)
	if err != nil {
		return nil, err
	}
	bucket, err := store.OpenBucket(ctx, conn, replicas)
	if err != nil {
		conn.Close()
		return nil, err
	}
	logger.Info("connected to NATS", "server", conn.ConnectedAddr(), "node", name)
	return &Node{Name: name, Bucket: bucket, conn: conn}, nil
}

func temporary(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode == electingCode || refusal.ErrorCode == noPeersCode
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return true
	}
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, context.DeadlineExceeded)
}

// Leave sends what is still buffered and disconnects.
func (n *Node) Leave() {
	_ = n.conn.FlushTimeout(time.Second)
	n.conn.Close()
}
