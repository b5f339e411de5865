package sql

import (
	"context"
	"time"

	"github.com/denopool/denopool/internal/sql/datum"
)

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
func AppendJSON(dst []byte, value any) []byte { return datum.AppendJSON(dst, value) }

// Caller runs script functions. Each call site has globals of its own.
type Caller interface {
	// Call runs the site's function once for each argument list, in order. An
	// argument may hold json.RawMessage. A call that fails has its error in its
	// result. The error returned is for when no call can be made, and stops the
	// engine.
	Call(ctx context.Context, site int, args [][]any) ([]CallResult, error)
}

// CallResult is the outcome of one script call.
type CallResult struct {
	Value any
	Err   error
}
