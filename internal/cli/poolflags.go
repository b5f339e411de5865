package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/go-hclog"
	"github.com/spf13/pflag"

	"github.com/denopool/denopool/internal/bundle"
	"github.com/denopool/denopool/pool"
)

// minMemory is about what an empty worker's heap needs. It also catches a size given without its unit.
const minMemory = 16 << 20

// poolFlags are the flags of every command that runs scripts.
type poolFlags struct {
	logFlags
	deno          string
	workers       int
	timeout       time.Duration
	maxExecutions int
	memory        string
	allowNet      []string
	denyNet       []string
	caFile        string
}

func (f *poolFlags) register(flags *pflag.FlagSet, defaultLevel hclog.Level) {
	f.logFlags.register(flags, defaultLevel)
	registerDenoFlag(flags, &f.deno)
	flags.IntVar(&f.workers, "workers", 0, "at most `N` worker processes (default: 10 or one per core, whichever is more)")
	flags.DurationVar(&f.timeout, "timeout", 30*time.Second, "how long one call may run")
	flags.IntVar(&f.maxExecutions, "max-executions", 0, "replace a worker after `N` calls (default: no limit)")
	flags.StringVar(&f.memory, "memory", "256MiB", "memory for each worker's scripts, as a `size`")
	flags.StringSliceVar(&f.allowNet, "allow-net", nil, "let scripts fetch from these `patterns`; '*' allows all (default: no network)")
	flags.StringSliceVar(&f.denyNet, "deny-net", nil, "let scripts fetch from all but these `patterns`, or take them out of --allow-net")
	flags.StringVar(&f.caFile, "ca-file", "", "PEM `file` of private certificate authorities for scripts' fetch to trust")
}

func registerDenoFlag(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "deno", "", "`path` of the Deno binary (default: deno on PATH)")
}

// config checks the flags and turns them into a pool's configuration, with its log on logOutput.
func (f *poolFlags) config(logOutput io.Writer) (pool.Config, error) {
	logger, logErr := f.logger(logOutput)
	memory, memoryErr := f.memoryLimit()
	network, networkErr := f.network()
	rootCAs, caErr := readAuthorities("--ca-file", f.caFile)
	if err := errors.Join(f.checkCounts(), logErr, memoryErr, networkErr, caErr); err != nil {
		return pool.Config{}, usageError{err}
	}
	return pool.Config{
		Deno: f.deno, MaxSize: f.workers, ExecutionTimeout: f.timeout, MaxExecutions: f.maxExecutions,
		MemoryLimit: memory, Network: network, RootCAs: rootCAs, Logger: logger,
	}, nil
}

// openScript starts a pool that holds one script file, and returns the module's name.
func (f *poolFlags) openScript(ctx context.Context, path string, logOutput io.Writer) (*pool.Pool, string, error) {
	config, err := f.config(logOutput)
	if err != nil {
		return nil, "", err
	}
	module, err := bundle.Load(path)
	if err != nil {
		return nil, "", err
	}
	config.Modules = []pool.Module{module}
	p, err := pool.New(ctx, config)
	return p, module.Name, err
}

func (f *poolFlags) checkCounts() error {
	switch {
	case f.workers < 0:
		return fmt.Errorf("--workers is %d: it cannot be negative", f.workers)
	case f.maxExecutions < 0:
		return fmt.Errorf("--max-executions is %d: it cannot be negative", f.maxExecutions)
	case f.timeout <= 0:
		return fmt.Errorf("--timeout is %s: it must be positive, such as 2s", f.timeout)
	}
	return nil
}

func (f *poolFlags) memoryLimit() (int64, error) {
	size, err := humanize.ParseBytes(f.memory)
	if err != nil || size < minMemory || size > math.MaxInt64 {
		return 0, fmt.Errorf("--memory is %q: it must be a size of at least %s, such as 256MiB", f.memory, humanize.IBytes(minMemory))
	}
	return int64(size), nil
}

func (f *poolFlags) network() (pool.Network, error) {
	allow, deny := trimEach(f.allowNet), trimEach(f.denyNet)
	var network pool.Network
	switch {
	case slices.Equal(allow, []string{"*"}), len(allow) == 0 && len(deny) > 0:
		network = pool.AllowAll()
	case len(allow) > 0:
		network = pool.Allow(allow...)
	}
	if err := network.Err(); err != nil {
		return network, fmt.Errorf("--allow-net: %w", err)
	}
	if len(deny) > 0 {
		network = network.Except(deny...)
	}
	if err := network.Err(); err != nil {
		return network, fmt.Errorf("--deny-net: %w", err)
	}
	return network, nil
}

func trimEach(texts []string) []string {
	trimmed := make([]string, len(texts))
	for i, text := range texts {
		trimmed[i] = strings.TrimSpace(text)
	}
	return trimmed
}

// readAuthorities reads the PEM certificates that a flag names, if it names any.
func readAuthorities(flag, path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	pem, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s: %s holds no PEM certificate", flag, path)
	}
	return pem, nil
}
