// Package server is `denopool serve`. Requests change definitions in the store,
// and the server runs what the store holds, whichever node wrote it.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/natefinch/atomic"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/denopool/denopool/internal/rule"
	"github.com/denopool/denopool/internal/server/api"
	"github.com/denopool/denopool/internal/server/catalog"
	"github.com/denopool/denopool/internal/server/cluster"
	"github.com/denopool/denopool/internal/server/function"
	"github.com/denopool/denopool/internal/server/placement"
	"github.com/denopool/denopool/internal/store"
	"github.com/denopool/denopool/pool"
	"github.com/denopool/denopool/pool/admin"
)

// Config configures a server.
type Config struct {
	Listen      string
	Token       string
	Certificate *tls.Certificate // nil for plain HTTP
	// Data is this node's own folder.
	Data string
	// Broker is the MQTT broker that streams read by default.
	Broker     string
	SpoolBytes int64
	// DrainTimeout is how long a stop waits for the calls under way.
	DrainTimeout time.Duration
	// Pool must have a Logger, which is the server's too.
	Pool pool.Config
	// NATS has no URL outside a cluster.
	NATS     cluster.Config
	Replicas int
}

type server struct {
	config Config
	logger hclog.Logger

	frontend  *frontend
	store     store.Store
	node      *cluster.Node    // nil outside a cluster
	service   *cluster.Service // likewise
	functions *function.Registry
	rules     *placement.Scheduler

	applying sync.Mutex
	closers  []func() // run last to first
}

// Run serves until ctx ends, then drains.
func Run(ctx context.Context, config Config) error {
	s := &server{config: config, logger: config.Pool.Logger}
	defer s.close()
	if err := s.start(ctx); err != nil {
		return err
	}
	s.logger.Info("ready")
	defer s.drain()
	for {
		select {
		case <-s.store.Changed():
			s.apply()
		case err := <-s.frontend.failed:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *server) start(ctx context.Context) error {
	address, err := resolve(s.config)
	if err != nil {
		return err
	}
	if err := s.openFolder(); err != nil {
		return err
	}
	if s.frontend, err = listen(address, s.config, s.logger); err != nil {
		return err
	}
	s.onClose(func() { _ = s.frontend.server.Close() })
	if s.config.NATS.URL != "" {
		if err := s.joinCluster(ctx); err != nil {
			return err
		}
	}
	return s.startWork(ctx)
}

// openFolder opens the folder's store. Even in a cluster, its lock keeps a second server out.
func (s *server) openFolder() (err error) {
	if s.config.Data, err = filepath.Abs(s.config.Data); err == nil {
		err = os.MkdirAll(s.config.Data, 0o700)
	}
	if err != nil {
		return fmt.Errorf("cannot make the data folder: %w", err)
	}
	return s.useStore(store.OpenBolt(filepath.Join(s.config.Data, "definitions.db")))
}

func (s *server) useStore(opened store.Store, err error) error {
	if err == nil {
		s.store = opened
		s.onClose(func() { _ = opened.Close() })
	}
	return err
}

func (s *server) joinCluster(ctx context.Context) error {
	if local := s.store.Current(); len(local[store.Function])+len(local[store.Stream]) > 0 {
		s.logger.Warn("the data folder has definitions that the cluster does not use: export and import them to move them in")
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	name := net.JoinHostPort(host, strconv.Itoa(s.frontend.address.Port))
	if s.node, err = cluster.Join(ctx, s.config.NATS, name, s.config.Replicas, s.logger); err != nil {
		return err
	}
	s.onClose(s.node.Leave)
	return s.openBucket(ctx)
}

// openBucket opens the cluster's store. Its id names the MQTT sessions and the
// spools, so the data folder keeps a copy for when NATS loses its data.
func (s *server) openBucket(ctx context.Context) error {
	path := filepath.Join(s.config.Data, "cluster-id")
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	known := strings.TrimSpace(string(content))
	if err := s.useStore(s.node.OpenStore(ctx, known, s.logger)); err != nil || s.store.ID() == known {
		return err
	}
	return atomic.WriteFile(path, strings.NewReader(s.store.ID()))
}

// startWork starts the pool, runs what the store holds, and opens the routes.
func (s *server) startWork(ctx context.Context) error {
	// Whatever its policy, no script may reach the API that runs code.
	s.config.Pool.Network = s.config.Pool.Network.Except(s.frontend.address.String())
	workers, err := pool.New(ctx, s.config.Pool)
	if err != nil {
		return err
	}
	s.onClose(func() { workers.Close() })
	runner, err := rule.NewRunner(rule.Config{
		Pool: workers, Broker: s.config.Broker, SpoolBytes: s.config.SpoolBytes, Logger: s.logger, Installation: s.store.ID(),
		// A folder for each store, so that starting on another store prunes none of this one's rows.
		Dir: filepath.Join(s.config.Data, "spool", s.store.ID()),
	})
	if err != nil {
		return err
	}
	stored := s.store.Current()[store.Rule]
	if err := runner.Prune(func(id string) bool { return stored[id] != "" || s.store.Blank() }); err != nil {
		s.logger.Warn("cannot remove all that deleted rules left behind", "error", err)
	}
	health := admin.New(workers, admin.Options{Collectors: []prometheus.Collector{runner}})
	s.onClose(health.Close)

	s.functions = function.NewRegistry(workers, s.config.Pool.Network, s.logger)
	definitions := catalog.New(s.store, s.functions, runner, filepath.Join(s.config.Data, "backups"))
	s.rules = placement.New(definitions, runner, s.node, s.logger)
	s.apply()(ctx)
	if s.node != nil {
		if s.service, err = s.node.Serve(s.functions, health.Report); err != nil {
			s.drain()
			return err
		}
	}
	s.frontend.serve((&api.API{
		Catalog: definitions, Functions: s.functions, Rules: s.rules, Admin: health, Logger: s.logger,
		Apply: func(ctx context.Context) { s.apply()(ctx) },
	}).Handler())
	return nil
}

// apply makes this node run what the store holds. Functions are live when it
// returns, and rules when wait does.
func (s *server) apply() (wait func(context.Context)) {
	s.applying.Lock()
	defer s.applying.Unlock()
	current := s.store.Current()
	s.functions.Sync(current[store.Function])
	return s.rules.Sync(current[store.Rule])
}

// drain takes no more work, and finishes what there is.
func (s *server) drain() {
	s.logger.Info("draining")
	ctx, cancel := context.WithTimeout(context.Background(), s.config.DrainTimeout)
	defer cancel()
	var draining sync.WaitGroup
	draining.Go(func() { s.frontend.drain(ctx) })
	draining.Go(func() { s.rules.Shutdown(ctx) })
	if s.service != nil {
		draining.Go(func() { s.service.Drain(ctx) })
	}
	draining.Wait()
	if ctx.Err() != nil {
		s.logger.Warn("the drain timed out: what is still running is cut off")
	}
}

func (s *server) onClose(closer func()) { s.closers = append(s.closers, closer) }

func (s *server) close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}
