package function

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/denopool/denopool/internal/jsonl"
	"github.com/denopool/denopool/pool"
)

// LinesType is the media type of a batch, and of the answer of a batch or a generator.
const LinesType = "application/x-ndjson"

// statusClientClosed is nginx's, since HTTP has none for a client that has left.
const statusClientClosed = 499

var statuses = map[pool.Kind]int{
	pool.KindValue:      http.StatusBadRequest,
	pool.KindDenied:     http.StatusForbidden,
	pool.KindNoModule:   http.StatusNotFound,
	pool.KindNoFunction: http.StatusNotFound,
	pool.KindThrown:     http.StatusUnprocessableEntity,
	pool.KindCanceled:   statusClientClosed,
	pool.KindOverloaded: http.StatusServiceUnavailable,
	pool.KindClosed:     http.StatusServiceUnavailable,
	pool.KindRuntime:    http.StatusServiceUnavailable,
	pool.KindTimeout:    http.StatusGatewayTimeout,
}

// Request is a call as a client sends it.
type Request struct {
	ID, Func    string
	ContentType string
	// Body is a JSON array of arguments, or for a batch one on each line.
	Body []byte
}

// Answer is an HTTP status with either a body or JSON lines.
type Answer struct {
	Status int
	Body   []byte
	// WriteLines, if set, must be called. It writes each line as it comes, until a write fails.
	WriteLines func(io.Writer)
}

// Call runs a request. Neither its arguments nor its result are decoded in Go.
func (r *Registry) Call(ctx context.Context, request Request) Answer {
	fn, args, other := r.prepare(ctx, request)
	if args == nil {
		return other
	}
	return answer(pool.Invoke[json.RawMessage](ctx, fn, args))
}

// Go is Call without the wait. As with [pool.Go], done must not block, and must leave WriteLines to another goroutine.
func (r *Registry) Go(ctx context.Context, request Request, done func(Answer)) {
	fn, args, other := r.prepare(ctx, request)
	if args == nil {
		done(other)
		return
	}
	pool.Go(ctx, fn, func(result json.RawMessage, items iter.Seq2[json.RawMessage, error], err error) {
		done(answer(result, items, err))
	}, args)
}

// prepare returns the function and arguments of a single call, or else the answer to a request that is not one.
func (r *Registry) prepare(ctx context.Context, request Request) (fn pool.Func, args pool.JSONArgs, other Answer) {
	fn, err := r.find(request.ID, request.Func)
	args = bytes.TrimSpace(bytes.TrimPrefix(request.Body, []byte("\uFEFF")))
	switch {
	case err != nil:
		return fn, nil, Failure(err)
	case isBatch(request.ContentType, args):
		return fn, nil, batch(ctx, fn, request.Body)
	case len(args) == 0:
		args = pool.JSONArgs("[]")
	}
	return fn, args, other
}

func batch(ctx context.Context, fn pool.Func, lines []byte) Answer {
	return Answer{Status: http.StatusOK, WriteLines: func(w io.Writer) {
		_ = jsonl.Job{Func: fn, Spread: true}.Run(ctx, bytes.NewReader(lines), w) // fails only when the client has gone
	}}
}

func answer(result json.RawMessage, items iter.Seq2[json.RawMessage, error], err error) Answer {
	switch {
	case err != nil:
		return Failure(err)
	case items != nil:
		return Answer{Status: http.StatusOK, WriteLines: func(w io.Writer) { writeItems(items, w) }}
	default:
		return Answer{Status: http.StatusOK, Body: jsonl.AppendResult(make([]byte, 0, len(result)+16), result)}
	}
}

// isBatch goes by the media type, or else by a first line that is whole and is not the last.
func isBatch(contentType string, body []byte) bool {
	if strings.Contains(contentType, "ndjson") || strings.Contains(contentType, "jsonl") {
		return true
	}
	first, _, more := bytes.Cut(body, []byte("\n"))
	return more && json.Valid(first)
}

func writeItems(items iter.Seq2[json.RawMessage, error], w io.Writer) {
	var line []byte
	for item, err := range items {
		if err != nil {
			line = jsonl.AppendError(line[:0], err, 0)
		} else {
			line = jsonl.AppendResult(line[:0], item)
		}
		if _, err := w.Write(line); err != nil {
			return
		}
	}
}

// Failure is the answer to a call that failed.
func Failure(err error) Answer {
	return Answer{Status: status(err), Body: jsonl.AppendError(nil, err, 0)}
}

// Unavailable reports whether err says nothing of the script, only that the pool could not run it.
func Unavailable(err error) bool {
	return status(err) == http.StatusServiceUnavailable || errors.Is(err, pool.ErrCanceled)
}

func status(err error) int {
	if failure, ok := errors.AsType[*pool.RuntimeError](err); ok && statuses[failure.Kind] != 0 {
		return statuses[failure.Kind]
	}
	return http.StatusInternalServerError
}
