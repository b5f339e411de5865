package pool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"runtime/debug"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/denopool/denopool/protocol"
	"github.com/denopool/denopool/protocol/value"
	"github.com/denopool/denopool/supervisor"
)

// HostFunc is a Go function for scripts to call. It takes a context.Context and
// then any parameters, and returns a value, an error, both or nothing:
//
//	func(ctx context.Context, sku string, count int) (float64, error)
//
// The script waits for it. The context is the call's, ends with the call, and
// tells [CallerOf] who is asking. An error is thrown in the script as a
// HostError, with the error's text. A panic fails the call.
type HostFunc any

// Caller is the script that called a host function.
type Caller struct{ Module, Func, Tenant string }

type callerKey struct{}

// CallerOf returns the caller of the host function that was given ctx.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

type hostFunc struct {
	fn                       reflect.Value
	args                     reflect.Type // a struct of its parameters, named as the worker sends them
	returnsValue, returnsErr bool
}

var identifier = regexp.MustCompile(`^[A-Za-z_$][\w$]*$`)

func newHostFuncs(funcs map[string]HostFunc) (map[string]hostFunc, error) {
	prepared := make(map[string]hostFunc, len(funcs))
	for name, fn := range funcs {
		h, err := newHostFunc(reflect.ValueOf(fn))
		if !identifier.MatchString(name) {
			err = errors.New("needs a name that is a JavaScript identifier")
		}
		if err != nil {
			return nil, fmt.Errorf("host function %q %w", name, err)
		}
		prepared[name] = h
	}
	return prepared, nil
}

func newHostFunc(fn reflect.Value) (hostFunc, error) {
	if fn.Kind() != reflect.Func || fn.IsNil() {
		return hostFunc{}, errors.New("is not a function")
	}
	t := fn.Type()
	if t.NumIn() == 0 || t.In(0) != reflect.TypeFor[context.Context]() || t.IsVariadic() {
		return hostFunc{}, errors.New("must take a context.Context and then a fixed number of parameters")
	}
	h, values := hostFunc{fn: fn}, t.NumOut()
	if h.returnsErr = values > 0 && t.Out(values-1) == reflect.TypeFor[error](); h.returnsErr {
		values--
	}
	if h.returnsValue = values == 1; values > 1 {
		return hostFunc{}, errors.New("may return only a value and an error")
	}
	var fields []reflect.StructField
	for i := 1; i < t.NumIn(); i++ {
		position := strconv.Itoa(i)
		fields = append(fields, reflect.StructField{Name: "Arg" + position, Type: t.In(i), Tag: reflect.StructTag(`json:"arg` + position + `"`)})
	}
	h.args = reflect.StructOf(fields)
	return h, nil
}

func (h hostFunc) call(ctx context.Context, encoded []byte, limits value.Limits) (reply protocol.Frame, err error) {
	args := reflect.New(h.args)
	if err := value.Decode(encoded, args.Interface(), limits); err != nil {
		return reply, err
	}
	in := append(make([]reflect.Value, 0, 8), reflect.ValueOf(&ctx).Elem())
	for i := range h.args.NumField() {
		in = append(in, args.Elem().Field(i))
	}
	out := h.fn.Call(in)
	if h.returnsErr && !out[len(out)-1].IsNil() {
		return reply, out[len(out)-1].Interface().(error)
	}
	if reply.Kind = protocol.KindReply; !h.returnsValue {
		reply.Flags = protocol.FlagEmpty
		return reply, nil
	}
	reply.Payload, err = value.Append(nil, out[0].Interface(), limits)
	return reply, err
}

// hostSession is one call's use of host functions.
type hostSession struct {
	ctx      context.Context
	cancel   context.CancelFunc
	asking   atomic.Bool
	lastErr  atomic.Pointer[error]
	panicked atomic.Pointer[RuntimeError]
}

// noteHostCall leaves the call of a host function for the driver to make.
func (w *worker) noteHostCall(c *call, frame protocol.Frame) error {
	request, err := protocol.ParseRequest(frame.Payload)
	if err != nil {
		return err
	}
	state := &w.run.current
	if state.host == nil {
		caller := Caller{Module: c.fn.module, Func: c.fn.name, Tenant: w.lane.tenant.name}
		state.host = new(hostSession)
		state.host.ctx, state.host.cancel = context.WithCancel(context.WithValue(c.ctx, callerKey{}, caller))
	}
	h, known := w.pool.hostFuncs[request.Name]
	if !known || state.host.asking.Swap(true) {
		return fmt.Errorf("%w: a host call that cannot be made", protocol.ErrViolation)
	}
	state.asked = hostCall{state.host, request.Name, h, bytes.Clone(request.Value)}
	return nil
}

type hostCall struct {
	session *hostSession
	name    string
	fn      hostFunc
	args    []byte
}

func (s *callState) takeHostCall() (asked hostCall) {
	asked, s.asked = s.asked, hostCall{}
	s.conversing = true
	return asked
}

// callHostHere calls a host function on the driver's goroutine, which is
// quickest. If that takes long, another goroutine becomes the driver and
// watches the timeout, and this one is told so with false.
func (w *worker) callHostHere() (stillDriving bool) {
	asked, patience := w.run.current.takeHostCall(), w.run.wakeAt.Sub(supervisor.Now())
	if patience <= 0 {
		go asked.serve(w)
		return true
	}
	relief := time.AfterFunc(patience, func() { w.drive(false) })
	asked.serve(w)
	return relief.Stop()
}

// receiveBesideHost is receive for a goroutine that cannot be relieved: host functions get their own.
func (w *worker) receiveBesideHost() step {
	for {
		if next := w.receive(false); next != stepAsked {
			return next
		}
		go w.run.current.takeHostCall().serve(w)
	}
}

func (c hostCall) serve(w *worker) {
	s, name := c.session, c.name
	var reply protocol.Frame
	returned := false
	defer func() {
		if !returned {
			failure := failf(KindThrown, "host function %s panicked: %v", name, recover())
			failure.Name = "HostPanic"
			w.pool.log.Error("a host function panicked", "error", failure.Message, "stack", string(debug.Stack()))
			s.panicked.Store(failure)
			reply = failedReply("host function " + name + " failed")
		}
		s.asking.Store(false)
		w.tell(reply)
	}()
	reply, err := c.fn.call(s.ctx, c.args, w.pool.limits)
	if err != nil {
		s.lastErr.Store(&err)
		reply = failedReply(err.Error())
	}
	returned = true
}

// end returns the call's error, which a panic overrides even if the script caught it.
func (s *hostSession) end(err *RuntimeError) *RuntimeError {
	s.cancel()
	if panicked := s.panicked.Load(); panicked != nil {
		return panicked
	}
	if last := s.lastErr.Load(); last != nil && err != nil && err.Name == "HostError" {
		err.wrapped = *last
	}
	return err
}

func failedReply(message string) protocol.Frame {
	payload, _ := protocol.Marshal(message) // A string always encodes.
	return protocol.Frame{Kind: protocol.KindReply, Flags: protocol.FlagFailed, Payload: payload}
}
