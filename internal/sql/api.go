// Package sql runs eKuiper's dialect of streaming SQL.
//
// ParseStream reads a CREATE STREAM statement, NewPlan checks a SELECT against
// the streams and scripts that exist, and an Engine runs the plan over batches
// of messages. The package does no I/O and reads no clock: messages, time and
// script results are all handed to it.
package sql

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var errPending = errors.New("sql: under construction")

// Error is a fault in a statement. Line and Column count from 1.
type Error struct {
	Line, Column int
	Message      string
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
}

// Stream is a parsed CREATE STREAM statement.
type Stream struct {
	Name string
	// Fields is empty for a schemaless stream.
	Fields []Field
	// Options holds the WITH list as written, with its keys in upper case:
	// DATASOURCE, FORMAT, CONF_KEY, TYPE, KEY, SHARED, STRICT_VALIDATION,
	// TIMESTAMP and TIMESTAMP_FORMAT.
	Options map[string]string
}

// Field is a declared field of a stream or of a STRUCT.
type Field struct {
	Name string
	Type Type
}

// Type is the declared type of a field.
type Type struct {
	// Kind is bigint, float, string, boolean, datetime, bytea, array or struct.
	Kind    string
	Element *Type   // of an array
	Fields  []Field // of a struct
}

// ParseStream reads a CREATE STREAM statement. Tables, and connectors, formats
// and options that are not supported, are refused by name.
func ParseStream(statement string) (*Stream, error) { return nil, errPending }

// Options are the rule options that change what a statement gives.
type Options struct {
	EventTime bool
	// LateTolerance is used as given; eKuiper's default is DefaultLateTolerance.
	LateTolerance time.Duration
	SendNilField  bool
	// RuleID is what rule_id() gives.
	RuleID string
}

// DefaultLateTolerance applies to a rule that does not set lateTolerance.
const DefaultLateTolerance = time.Second

// Catalog says which streams and scripts exist.
type Catalog struct {
	Stream func(name string) (stream *Stream, found bool)
	Script func(name string) (aggregate, found bool)
}

// Plan is a checked SELECT statement. It is immutable.
type Plan struct{}

// NewPlan parses and checks a SELECT statement. Its errors are *Error.
func NewPlan(statement string, options Options, catalog Catalog) (*Plan, error) {
	return nil, errPending
}

// Stream is the stream that the statement reads.
func (p *Plan) Stream() *Stream { return nil }

// CallSites names the script at each place where the statement calls one. A
// name appears once for each place; its index is the site given to a Caller.
func (p *Plan) CallSites() []string { return nil }

// Stateless reports that the statement has no window and no stateful built-in.
func (p *Plan) Stateless() bool { return false }

// Caller runs script functions. Each call site has globals of its own.
type Caller interface {
	// Call runs the site's function once for each argument list, in order. A
	// call that fails has its error in its result. The error returned is for
	// when no call can be made, and stops the engine.
	Call(ctx context.Context, site int, args [][]any) ([]CallResult, error)
}

// CallResult is the outcome of one script call.
type CallResult struct {
	Value any
	Err   error
}

// Message is one payload from a stream.
type Message struct {
	// Seq rises from one message to the next, starting above zero.
	Seq uint64
	// Payload is not kept after Push returns.
	Payload []byte
	Topic   string
	// QoS and ID are what meta(qos) and meta(messageid) give.
	QoS     byte
	ID      uint16
	Arrived time.Time
}

// Output is the result of one input row or one window, or the error that
// dropped it. The receiver may keep it, but must not change nested values.
type Output struct {
	// Rows has at least one row unless Err is set. Values are nil, bool, int64,
	// float64, *big.Int, string, []byte, time.Time, []any and map[string]any.
	Rows []map[string]any
	Err  error
	// Seq is the message that this came from; for a window, that of the row
	// that failed it, or else zero.
	Seq uint64
}

// AppendJSON appends a value of an Output, a row or a slice of rows as JSON,
// with sorted keys.
func AppendJSON(dst []byte, value any) []byte { return dst }

// Checkpoint is what a new Engine needs, beside the messages from From on, to
// carry on where another stopped. It is small and can be stored as JSON. The
// zero value is a fresh start.
type Checkpoint struct {
	// From is the oldest message still needed: one in an open window, or else
	// Through+1.
	From uint64 `json:"from"`
	// Through is the last message that was pushed. Messages up to it only
	// refill the open windows, and give no output.
	Through uint64 `json:"through"`
}

// Engine runs one plan. It is not safe for concurrent use. Once a method has
// returned an error the engine is spent: make another from a checkpoint.
type Engine struct{}

// NewEngine starts the plan from a checkpoint of the same statement. Outputs go
// to emit, in order, from inside Push, Advance and Flush. The caller may be nil
// if the plan has no call sites.
func (p *Plan) NewEngine(from Checkpoint, caller Caller, emit func(Output)) *Engine {
	return &Engine{}
}

// Push runs the messages, in order. Their arrival times move the clock.
func (e *Engine) Push(ctx context.Context, messages []Message) error { return errPending }

// Advance moves the clock, and fires the processing-time windows that are due.
// Push every message that arrived before now first.
func (e *Engine) Advance(ctx context.Context, now time.Time) error { return errPending }

// Deadline is when Advance is next needed, if ever.
func (e *Engine) Deadline() (time.Time, bool) { return time.Time{}, false }

// Flush closes the open windows early and lets go of every message. The engine
// can go on afterwards.
func (e *Engine) Flush(ctx context.Context) error { return errPending }

// Checkpoint describes the engine after the outputs emitted so far. It is cheap.
func (e *Engine) Checkpoint() Checkpoint { return Checkpoint{} }

// Late counts the rows dropped for being older than the watermark.
func (e *Engine) Late() uint64 { return 0 }
