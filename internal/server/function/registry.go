package function

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/denopool/denopool/pool"
)

const (
	// defaultExport is the pool's name for a script's only, unnamed, export.
	defaultExport = "default"
	// mostListed is how many ids the error for an unknown one will list.
	mostListed = 50
)

// Registry holds the functions that this node serves.
type Registry struct {
	pool    *pool.Pool
	network pool.Network
	logger  hclog.Logger

	syncing sync.Mutex
	live    atomic.Pointer[map[string]*registered]
}

type registered struct {
	text    string // as stored
	options []pool.FuncOption
	entry   pool.Func
}

// NewRegistry returns an empty registry. Network is the pool's, which a function can only narrow.
func NewRegistry(p *pool.Pool, network pool.Network, logger hclog.Logger) *Registry {
	r := &Registry{pool: p, network: network, logger: logger}
	r.live.Store(new(map[string]*registered))
	return r
}

// Module is the definition as a pool runs it.
func (r *Registry) Module(d Definition) pool.Module {
	module := pool.Module{Name: d.ID, Source: d.Script, Filename: d.Filename, Tenant: d.Tenant}
	if d.AllowNet != nil || len(d.DenyNet) > 0 {
		module.Network = new(d.network().Within(r.network))
	}
	return module
}

// Check runs a script's top level in a worker, and refuses one that fails or
// lacks the function. It returns the definition as it should be stored.
func (r *Registry) Check(ctx context.Context, d Definition) (Definition, error) {
	names, err := r.pool.Check(ctx, r.Module(d))
	if err != nil {
		return d, err
	}
	// An object of functions will do: its members are called by their paths.
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name+".", d.Entry()+".") }) {
		return d, nil
	}
	if d.Func == "" && slices.Contains(names, defaultExport) {
		d.Func = defaultExport
		return d, nil
	}
	if len(names) == 0 {
		return d, fmt.Errorf("cannot find function %q: the script has no functions", d.Entry())
	}
	return d, fmt.Errorf(`cannot find function %q in the script, which has %.500s: use one as the id, or name it in "func"`,
		d.Entry(), strings.Join(names, ", "))
}

// Sync makes the registry serve the stored definitions, given by id, and no others.
func (r *Registry) Sync(stored map[string]string) {
	r.syncing.Lock()
	defer r.syncing.Unlock()
	old := *r.live.Load()
	live := make(map[string]*registered, len(stored))
	for id, text := range stored {
		if function := old[id]; function != nil && function.text == text {
			live[id] = function
		} else {
			live[id] = r.register(id, text)
		}
	}
	r.live.Store(&live)
	for id := range old {
		if live[id] == nil {
			r.pool.Unregister(id)
		}
	}
}

func (r *Registry) register(id, text string) *registered {
	d, err := Parse([]byte(text))
	if err == nil {
		err = r.pool.Restore(r.Module(d))
	}
	if err != nil {
		r.logger.Error("a stored function cannot be served", "function", id, "error", err)
		r.pool.Unregister(id)
	}
	function := &registered{text: text}
	if d.Timeout > 0 {
		function.options = append(function.options, pool.WithTimeout(time.Duration(d.Timeout)))
	}
	function.entry = r.pool.Func(id, d.Entry(), function.options...)
	return function
}

// find returns the function of that name in a script, or its entry if name is empty.
func (r *Registry) find(id, name string) (pool.Func, error) {
	live := *r.live.Load()
	function := live[id]
	switch {
	case function == nil:
		return pool.Func{}, &pool.RuntimeError{Kind: pool.KindNoModule, Message: fmt.Sprintf("there is no function %.200q; %s", id, hint(live))}
	case name == "":
		return function.entry, nil
	default:
		return r.pool.Func(id, name, function.options...), nil
	}
}

func hint(live map[string]*registered) string {
	if len(live) > mostListed {
		return fmt.Sprintf("GET /udf/javascript lists the %d that the server has", len(live))
	}
	return "the server has " + cmp.Or(strings.Join(slices.Sorted(maps.Keys(live)), ", "), "none")
}
