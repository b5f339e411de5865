package pool

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/hashicorp/go-hclog"
)

// Config describes a pool. Every zero value is a safe default.
type Config struct {
	// Deno is the path of the binary. The default is $DENOPOOL_DENO, then deno
	// on PATH, then the copy that scripts/install-deno made.
	Deno string

	// Modules are registered by New.
	Modules []Module

	// MinSize workers are kept warm (1). There are at most MaxSize, for all
	// tenants together (10, or the number of cores if that is more).
	MinSize, MaxSize int
	// IdleTimeout ends a worker beyond MinSize that has had nothing to do (1 minute).
	IdleTimeout time.Duration

	// EvaluationTimeout bounds the loading of a module (5 s).
	EvaluationTimeout time.Duration
	// ExecutionTimeout bounds a call from its start, not from when it was queued (30 s).
	ExecutionTimeout time.Duration

	// MaxExecutions replaces a worker after exactly that many calls (never).
	MaxExecutions int
	// RecycleOnError replaces a worker after a script has thrown in it.
	RecycleOnError bool

	// Network is what scripts may fetch from (nothing).
	Network Network
	// RootCAs are certificates, in PEM, that fetch trusts besides the public ones.
	RootCAs []byte

	// HostFuncs are Go functions that every script can call as globals.
	HostFuncs map[string]HostFunc

	// MemoryLimit bounds a worker's heap, array buffers and WebAssembly together (256 MiB).
	MemoryLimit int64
	// CacheBytes bounds the caches of all tenants together (64 MiB).
	CacheBytes int64
	// MaxQueue bounds the calls that one tenant has waiting for a worker (10,000).
	MaxQueue int
	// MaxSourceBytes bounds a module (16 MiB).
	MaxSourceBytes int
	// MaxValueBytes bounds the arguments of a call, and its result (64 MiB).
	MaxValueBytes int
	// MaxDepth bounds the nesting of a value (1,000).
	MaxDepth int
	// MaxConsoleBytes is how much a call may print before it is cut off (4 MiB).
	MaxConsoleBytes int

	// Logger gets the pool's events, and console output that no WithConsole takes (discard).
	Logger hclog.Logger
}

const (
	minMemoryLimit = 16 << 20
	minValueBytes  = 1 << 10
	// maxBytes keeps every frame within its 32-bit length.
	maxBytes = 1 << 30
	// maxDepth is what a worker's stack holds.
	maxDepth = 1500
)

// withDefaults fills in zero values, and refuses settings that make no sense.
func (c Config) withDefaults() (Config, error) {
	c.MinSize = cmp.Or(c.MinSize, 1)
	c.MaxSize = cmp.Or(c.MaxSize, max(10, runtime.GOMAXPROCS(0), c.MinSize))
	c.IdleTimeout = cmp.Or(c.IdleTimeout, time.Minute)
	c.EvaluationTimeout = cmp.Or(c.EvaluationTimeout, 5*time.Second)
	c.ExecutionTimeout = cmp.Or(c.ExecutionTimeout, 30*time.Second)
	c.MemoryLimit = cmp.Or(c.MemoryLimit, 256<<20)
	c.CacheBytes = cmp.Or(c.CacheBytes, 64<<20)
	c.MaxQueue = cmp.Or(c.MaxQueue, 10_000)
	c.MaxSourceBytes = cmp.Or(c.MaxSourceBytes, 16<<20)
	c.MaxValueBytes = cmp.Or(c.MaxValueBytes, 64<<20)
	c.MaxDepth = cmp.Or(c.MaxDepth, 1000)
	c.MaxConsoleBytes = cmp.Or(c.MaxConsoleBytes, 4<<20)
	if c.Logger == nil {
		c.Logger = hclog.NewNullLogger()
	}

	var badCAs error
	if len(c.RootCAs) > 0 && !x509.NewCertPool().AppendCertsFromPEM(c.RootCAs) {
		badCAs = errors.New("RootCAs holds no PEM certificate")
	}
	return c, cmp.Or(
		atLeast("MinSize", c.MinSize, 1),
		atLeast("MaxSize", c.MaxSize, c.MinSize),
		atLeast("IdleTimeout", c.IdleTimeout, 0),
		atLeast("EvaluationTimeout", c.EvaluationTimeout, 0),
		atLeast("ExecutionTimeout", c.ExecutionTimeout, 0),
		atLeast("MaxExecutions", c.MaxExecutions, 0),
		atLeast("MemoryLimit", c.MemoryLimit, minMemoryLimit),
		atLeast("CacheBytes", c.CacheBytes, 1),
		atLeast("MaxQueue", c.MaxQueue, 1),
		between("MaxDepth", c.MaxDepth, 1, maxDepth),
		between("MaxSourceBytes", c.MaxSourceBytes, 1, maxBytes),
		between("MaxValueBytes", c.MaxValueBytes, minValueBytes, maxBytes),
		between("MaxConsoleBytes", c.MaxConsoleBytes, 1, maxBytes),
		c.Network.Err(),
		badCAs,
	)
}

func atLeast[T cmp.Ordered](field string, given, least T) error {
	if given < least {
		return fmt.Errorf("%s is %v, and must be at least %v", field, given, least)
	}
	return nil
}

func between(field string, given, least, most int) error {
	if given > most {
		return fmt.Errorf("%s is %d, and must be at most %d", field, given, most)
	}
	return atLeast(field, given, least)
}
