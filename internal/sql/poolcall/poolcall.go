// Package poolcall runs the script calls of a SQL statement on reserved workers.
package poolcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/denopool/denopool/internal/sql"
	"github.com/denopool/denopool/pool"
	"github.com/denopool/denopool/protocol/value"
)

// Script is what one call site calls.
type Script struct {
	Module pool.Module
	Func   string
	// Timeout replaces the pool's, if it is above zero.
	Timeout time.Duration
}

// Caller is a sql.Caller. Each call site has its own copy of its module, and so
// its own globals. Sites share a worker if they have one tenant and one network.
type Caller struct {
	sites   []pool.Func
	workers map[domain]*pool.Reservation
}

type domain struct{ tenant, network string }

// Open starts workers, outside the pool's MaxSize, and loads a script for each
// call site of a plan. The options apply to every call.
func Open(ctx context.Context, p *pool.Pool, scripts []Script, options ...pool.FuncOption) (*Caller, error) {
	c := &Caller{workers: map[domain]*pool.Reservation{}}
	copies := map[string]int{}
	for _, script := range scripts {
		module := script.Module
		module.Filename = cmp.Or(module.Filename, module.Name)
		if copies[module.Name]++; copies[module.Name] > 1 {
			module.Name = fmt.Sprintf("%s#%d", module.Name, copies[module.Name])
		}
		worker, err := c.workerFor(ctx, p, module)
		if err == nil {
			err = worker.Register(ctx, module)
		}
		if err != nil {
			c.Close()
			return nil, err
		}
		c.sites = append(c.sites, worker.Func(module.Name, script.Func, append(slices.Clip(options), pool.WithTimeout(script.Timeout))...))
	}
	return c, nil
}

func (c *Caller) workerFor(ctx context.Context, p *pool.Pool, module pool.Module) (*pool.Reservation, error) {
	key, options := domain{tenant: module.Tenant}, []pool.ReserveOption{pool.Dedicated(), pool.ForTenant(module.Tenant)}
	if module.Network != nil {
		key.network, options = module.Network.String(), append(options, pool.UnderNetwork(*module.Network))
	}
	if worker := c.workers[key]; worker != nil {
		return worker, nil
	}
	worker, err := p.Reserve(ctx, options...)
	if err == nil {
		c.workers[key] = worker
	}
	return worker, err
}

// Call implements sql.Caller.
func (c *Caller) Call(ctx context.Context, site int, args [][]any) ([]sql.CallResult, error) {
	results := make([]sql.CallResult, len(args))
	for i, result := range pool.Batch[value.Row](ctx, c.sites[site], args) {
		if result.Err != nil && !isScriptsFault(result.Err) {
			return nil, result.Err
		}
		results[i] = sql.CallResult{Value: result.Value.Value, Err: result.Err}
	}
	return results, nil
}

// isScriptsFault is false for a call that would succeed if tried again later,
// whose row must therefore not be dropped.
func isScriptsFault(err error) bool {
	return !errors.Is(err, pool.ErrCanceled) && !errors.Is(err, pool.ErrClosed) && !errors.Is(err, pool.ErrRuntime)
}

// Restarts counts the times that a worker was replaced, and its globals lost.
func (c *Caller) Restarts() int {
	total := 0
	for _, worker := range c.workers {
		total += worker.Restarts()
	}
	return total
}

// Close ends the workers.
func (c *Caller) Close() {
	for _, worker := range c.workers {
		worker.Release()
	}
}
