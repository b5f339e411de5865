package pool

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/denopool/denopool/protocol"
)

// Kind says why a call failed.
type Kind string

// The kinds of RuntimeError.
const (
	KindCompile    Kind = "compile"     // the source does not parse
	KindLoad       Kind = "load"        // its top level threw or ran past the evaluation timeout
	KindNoModule   Kind = "no_module"   // no module has that name
	KindNoFunction Kind = "no_function" // the module has no function of that name
	KindThrown     Kind = "thrown"      // the script threw or rejected
	KindTimeout    Kind = "timeout"     // the execution timeout passed
	KindCanceled   Kind = "canceled"    // the caller's context ended
	KindDenied     Kind = "denied"      // the script let a refused access escape
	KindMemory     Kind = "memory"      // the worker passed its memory limit
	KindCrashed    Kind = "crashed"     // the worker died for another reason
	KindValue      Kind = "value"       // an argument, result or setting is unfit
	KindOverloaded Kind = "overloaded"  // the queue is full
	KindClosed     Kind = "closed"      // the pool is closed, or the reservation released
	KindRuntime    Kind = "runtime"     // Deno is missing, too old or will not start
)

// Sentinels for errors.Is, one for each Kind.
var (
	ErrCompile    error = sentinel(KindCompile)
	ErrLoad       error = sentinel(KindLoad)
	ErrNoModule   error = sentinel(KindNoModule)
	ErrNoFunction error = sentinel(KindNoFunction)
	ErrThrown     error = sentinel(KindThrown)
	ErrTimeout    error = sentinel(KindTimeout)
	ErrCanceled   error = sentinel(KindCanceled)
	ErrDenied     error = sentinel(KindDenied)
	ErrMemory     error = sentinel(KindMemory)
	ErrCrashed    error = sentinel(KindCrashed)
	ErrValue      error = sentinel(KindValue)
	ErrOverloaded error = sentinel(KindOverloaded)
	ErrClosed     error = sentinel(KindClosed)
	ErrRuntime    error = sentinel(KindRuntime)
)

type sentinel Kind

func (s sentinel) Error() string { return string(s) }

// RuntimeError is every failure of this package. Its text may come from a
// script: treat it as untrusted.
type RuntimeError struct {
	Kind   Kind
	Module string
	Func   string

	Name    string // of a thrown error, such as "TypeError"
	Message string
	Stack   string         // the script's own frames
	Fields  map[string]any // a thrown error's own, such as "code"; a thrown primitive is under "value"
	Cause   *RuntimeError  // a thrown error's cause

	// Where it happened in the script, when that is known.
	File         string
	Line, Column int

	wrapped error
}

// Error returns the kind, the message with its causes, and the place.
func (e *RuntimeError) Error() string {
	var text strings.Builder
	if e.Module != "" {
		text.WriteString(strings.TrimSuffix(e.Module+"."+e.Func, ".") + ": ")
	}
	text.WriteString(string(e.Kind) + ": ")
	if e.Name != "" {
		text.WriteString(e.Name + ": ")
	}
	text.WriteString(e.Message)
	for cause := e.Cause; cause != nil; cause = cause.Cause {
		text.WriteString(": " + cause.Message)
	}
	if e.Line > 0 {
		fmt.Fprintf(&text, " (at %s:%d:%d)", e.File, e.Line, e.Column)
	} else if e.File != "" {
		fmt.Fprintf(&text, " (in %s)", e.File)
	}
	return text.String()
}

// Is matches the sentinel of the error's kind.
func (e *RuntimeError) Is(target error) bool { return target == sentinel(e.Kind) }

// Unwrap returns the Go error behind e, if any: a context's, a host function's,
// or for a load the sentinel of what stopped it.
func (e *RuntimeError) Unwrap() error { return e.wrapped }

func failf(kind Kind, format string, args ...any) *RuntimeError {
	return &RuntimeError{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func wrap(kind Kind, err error) *RuntimeError {
	return &RuntimeError{Kind: kind, Message: err.Error(), wrapped: err}
}

func canceled(ctx context.Context) *RuntimeError {
	cause := context.Cause(ctx)
	return &RuntimeError{Kind: KindCanceled, Message: cause.Error(), wrapped: errors.Join(ctx.Err(), cause)}
}

func outOfMemory(limit int64) *RuntimeError {
	return failf(KindMemory, "the worker ran out of memory: its limit is %d MiB", limit>>20)
}

func errClosed() *RuntimeError { return failf(KindClosed, "the pool is closed") }

// asError keeps a nil *RuntimeError from becoming an error that is not nil.
func (e *RuntimeError) asError() error {
	if e == nil {
		return nil
	}
	return e
}

// fromFailure converts a worker's report. A worker may claim only the kinds that it can know of.
func fromFailure(f *protocol.Failure) *RuntimeError {
	if f == nil {
		return nil
	}
	kind := Kind(f.Kind)
	switch kind {
	case KindCompile, KindNoFunction, KindDenied, KindMemory, KindValue:
	default:
		kind = KindThrown
	}
	return &RuntimeError{
		Kind: kind, Name: f.Name, Message: f.Message, Stack: f.Stack, Fields: f.Fields,
		Cause: fromFailure(f.Cause), File: f.File, Line: f.Line, Column: f.Column,
	}
}

// duringLoad restates e as the failure of loading m.
func (e *RuntimeError) duringLoad(m *module) *RuntimeError {
	switch e.Kind {
	case KindCompile, KindClosed:
	case KindMemory:
		e.wrapped = ErrLoad
	default:
		e.Kind, e.wrapped = KindLoad, errors.Join(e.wrapped, sentinel(e.Kind))
	}
	if e.File == "" {
		e.File = m.Filename
	}
	return e
}
