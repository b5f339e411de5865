package pool

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/denopool/denopool/protocol/value"
)

// Module is a script: an ES module, TypeScript, CommonJS or a classic script.
type Module struct {
	Name   string
	Source string
	// Filename is shown in stacks, and selects TypeScript if it ends in .ts. The default is Name.
	Filename string
	// Tenant is the module's trust domain. Modules of different tenants never share a process.
	Tenant string
	// Network replaces the pool's, while the module loads and for its calls.
	Network *Network
}

// module is one version of a Module. Register makes a new one.
type module struct {
	Module
	id      uint32
	network Network
	retired atomic.Bool // workers may unload it

	functions []string
	targets   map[targetKey]*target
}

func (p *Pool) newModule(spec Module) (*module, error) {
	m := &module{Module: spec, network: *cmp.Or(spec.Network, &p.config.Network)}
	m.Filename = cmp.Or(m.Filename, m.Name)
	var err *RuntimeError
	switch {
	case m.Name == "":
		err = failf(KindValue, "a module needs a name")
	case len(m.Source) > p.config.MaxSourceBytes:
		err = failf(KindValue, "the source is too large: %d bytes, and the limit is %d", len(m.Source), p.config.MaxSourceBytes)
	case m.network.Err() != nil:
		err = wrap(KindValue, m.network.Err())
	default:
		return m, nil
	}
	err.Module = m.Name
	return nil, err
}

func (p *Pool) newModules(specs []Module) ([]*module, error) {
	modules, seen := make([]*module, len(specs)), map[string]bool{}
	for i, spec := range specs {
		var err error
		if modules[i], err = p.newModule(spec); err != nil {
			return nil, err
		}
		if seen[spec.Name] {
			return nil, failf(KindValue, "two modules are named %q", spec.Name)
		}
		seen[spec.Name] = true
	}
	return modules, nil
}

// Register adds a module or replaces the one of its name, once it has loaded in
// a worker. Calls that start afterwards see the new code; running ones finish on the old.
func (p *Pool) Register(ctx context.Context, spec Module) error {
	m, err := p.newModule(spec)
	if err != nil {
		return err
	}
	if err := p.try(ctx, m, nil); err != nil {
		p.retireModule(m)
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.publish(m)
	return nil
}

// Check loads a module without registering it, and returns the names of its functions.
func (p *Pool) Check(ctx context.Context, spec Module) ([]string, error) {
	m, err := p.newModule(spec)
	if err != nil {
		return nil, err
	}
	defer p.retireModule(m)
	err = p.try(ctx, m, nil)
	return m.functions, err
}

// Restore registers modules that are known to be good without loading them
// first. One that does not load fails its calls instead.
func (p *Pool) Restore(specs ...Module) error {
	modules, err := p.newModules(specs)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range modules {
		p.publish(m)
	}
	return nil
}

// Unregister removes a module, if there is one of that name. Its running calls finish.
func (p *Pool) Unregister(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if old := p.modules[name]; old != nil {
		delete(p.modules, name)
		p.withdraw(old)
	}
}

// Functions returns the names of the functions that New or Register found in a module.
func (p *Pool) Functions(module string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.modules[module]; m != nil {
		return slices.Clone(m.functions)
	}
	return nil
}

// try loads m in a worker, which is r's if r is given, and notes its functions.
func (p *Pool) try(ctx context.Context, m *module, r *Reservation) error {
	c := newCall(ctx, Func{pool: p, module: m.Name, reservation: r})
	c.trial = m
	p.submit(c)
	if err := c.wait(); err != nil {
		return err
	}
	var functions []string
	if err := value.Decode(c.result, &functions, p.limits); err != nil {
		return c.label(wrap(KindLoad, err))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	m.functions = functions
	return nil
}

// tryAll tries each tenant's modules in turn, so that they need one worker between them.
func (p *Pool) tryAll(ctx context.Context, modules []*module) error {
	byTenant := map[string][]*module{}
	for _, m := range modules {
		byTenant[m.Tenant] = append(byTenant[m.Tenant], m)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(p.cores)
	for _, modules := range byTenant {
		group.Go(func() error {
			for _, m := range modules {
				if err := p.try(ctx, m, nil); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (p *Pool) publish(m *module) {
	old := p.modules[m.Name]
	p.modules[m.Name] = m
	p.holdTenant(m.Tenant)
	if old != nil {
		p.withdraw(old)
	}
}

// withdraw routes the waiting calls of a module anew, now that its name means something else.
func (p *Pool) withdraw(m *module) {
	p.retireModule(m)
	for _, t := range m.targets {
		for c := t.queue.first; c != nil; c = t.queue.first {
			p.dequeue(c)
			p.admit(c, atBack)
		}
	}
	p.dropTenant(p.tenants[m.Tenant])
	p.dispatchAll()
}

func (p *Pool) retireModule(m *module) {
	m.retired.Store(true)
	p.retirements.Add(1)
}

// noModule lists what the caller could have meant: the modules that exist, if they are few.
func (p *Pool) noModule(name string) *RuntimeError {
	const mostListed = 20
	var names []string
	for known := range maps.Keys(p.modules) {
		if len(names) == mostListed {
			break
		}
		names = append(names, known)
	}
	slices.Sort(names)
	list := cmp.Or(strings.Join(names, ", "), "none")
	if more := len(p.modules) - len(names); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return failf(KindNoModule, "there is no module %q; the pool has %s", name, list)
}
