package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"github.com/denopool/denopool/internal/rule"
	"github.com/denopool/denopool/internal/server/catalog"
	"github.com/denopool/denopool/internal/server/function"
	"github.com/denopool/denopool/internal/store"
)

const (
	jsonType = "application/json"
	textType = "text/plain; charset=utf-8"
)

// eKuiper's error codes.
const (
	codeGeneral  = 1000
	codeNotFound = 1002
	codeStart    = 2001
	codeAction   = 2201
	codeStream   = 3000
)

// query makes a route that changes nothing and answers in JSON.
func (a *API) query(read func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := read(r)
		if err != nil {
			a.fail(w, r, err)
			return
		}
		sendJSON(w, http.StatusOK, value)
	}
}

// confirmation is the answer to a change.
type confirmation struct {
	status int
	text   string
}

func confirmed(text string) confirmation { return confirmation{http.StatusOK, text} }

// change makes a route that writes to the store, and answers once this node has acted on it.
func (a *API) change(write func(*http.Request) (confirmation, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		done, err := write(r)
		a.Apply(r.Context())
		if err != nil {
			a.fail(w, r, err)
			return
		}
		a.Logger.Info("changed", "what", done.text)
		send(w, done.status, textType, []byte(done.text))
	}
}

func (a *API) fail(w http.ResponseWriter, r *http.Request, err error) {
	status, code := http.StatusBadRequest, codeGeneral
	switch {
	case errors.Is(err, store.ErrUnavailable), function.Unavailable(err):
		status = http.StatusServiceUnavailable
		a.Logger.Warn("a change was refused", "route", r.Pattern, "error", err)
	case errors.Is(err, errBodyTooLarge):
		status = http.StatusRequestEntityTooLarge
	case errors.Is(err, catalog.ErrNotFound):
		status, code = http.StatusNotFound, codeNotFound
	case errors.Is(err, errCannotStart):
		code = codeStart
	case errors.Is(err, rule.ErrAction):
		code = codeAction
	case errors.Is(err, catalog.ErrStream):
		code = codeStream
	}
	sendError(w, status, code, err.Error())
}

func sendError(w http.ResponseWriter, status, code int, message string) {
	sendJSON(w, status, map[string]any{"error": code, "message": message})
}

func sendJSON(w http.ResponseWriter, status int, value any) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		sendError(w, http.StatusInternalServerError, codeGeneral, err.Error())
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	send(w, status, jsonType, body.Bytes())
}

// unchunkedBytes is how much net/http buffers, and so measures by itself.
const unchunkedBytes = 2048

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	header := w.Header()
	header["Content-Type"] = []string{contentType}
	if len(body) > unchunkedBytes {
		header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	if status == http.StatusServiceUnavailable {
		header.Set("Retry-After", "1")
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only when the client has gone
}
