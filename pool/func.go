package pool

import "time"

// Func names a function of a module, with options for its calls. It is a cheap
// value, safe for concurrent use, and follows the module when that is replaced.
type Func struct {
	pool        *Pool
	reservation *Reservation
	module      string
	name        string
	timeout     time.Duration
	network     *Network
	console     func(ConsoleLine)
}

// FuncOption changes how a Func is called.
type FuncOption func(*Func)

// Func returns a handle on a function. The name may be a path into an object,
// such as "driver.decodeUplink". Neither name is looked up until a call.
func (p *Pool) Func(module, name string, options ...FuncOption) Func {
	fn := Func{pool: p, module: module, name: name}
	if len(options) > 0 {
		fn = fn.with(options)
	}
	return fn
}

// with is apart from Pool.Func so that a Func without options stays off the heap.
func (fn Func) with(options []FuncOption) Func {
	for _, option := range options {
		option(&fn)
	}
	return fn
}

// WithTimeout replaces the pool's ExecutionTimeout, if timeout is above zero.
func WithTimeout(timeout time.Duration) FuncOption {
	return func(fn *Func) { fn.timeout = max(timeout, 0) }
}

// WithNetwork replaces the network of the pool or the module. Calls under
// different networks never share a process.
func WithNetwork(network Network) FuncOption {
	return func(fn *Func) { fn.network = &network }
}

// WithConsole passes each line that a call prints to receive, while the call
// runs, instead of to the pool's logger. Concurrent calls may use it
// concurrently. It must not block: the worker's calls and their timeouts wait for it.
func WithConsole(receive func(ConsoleLine)) FuncOption {
	return func(fn *Func) { fn.console = receive }
}
