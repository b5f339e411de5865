package api

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/denopool/denopool/internal/server/function"
	"github.com/denopool/denopool/pool"
)

// flushDelay is the longest that a line waits for others to share its packet.
const flushDelay = time.Millisecond

// heapFloor is never touched, so it takes no memory itself. It spaces out the
// collections of a heap that net/http would otherwise fill every few hundred
// calls. A server that only runs rules does not get it.
var heapFloor = sync.OnceValue(func() []byte { return make([]byte, 16<<20) })

func (a *API) call(w http.ResponseWriter, r *http.Request) {
	heapFloor()
	request := function.Request{ID: r.PathValue("id"), Func: r.PathValue("func"), ContentType: r.Header.Get("Content-Type")}
	var err error
	// A batch is read whole too: most clients read nothing until they have sent everything.
	if request.Body, err = readBody(r); err != nil {
		answer := function.Failure(&pool.RuntimeError{Kind: pool.KindValue, Message: err.Error()})
		if errors.Is(err, errBodyTooLarge) {
			answer.Status = http.StatusRequestEntityTooLarge
		}
		send(w, answer.Status, jsonType, answer.Body)
		return
	}
	answer := a.Functions.Call(r.Context(), request)
	if answer.WriteLines == nil {
		send(w, answer.Status, jsonType, answer.Body)
		return
	}
	w.Header().Set("Content-Type", function.LinesType)
	lines := &promptWriter{response: w}
	defer lines.close()
	answer.WriteLines(lines)
}

// promptWriter flushes a response soon after each write, but not once for each.
type promptWriter struct {
	mu       sync.Mutex
	response http.ResponseWriter
	due      bool
}

func (p *promptWriter) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.due {
		p.due = true
		time.AfterFunc(flushDelay, p.flush)
	}
	return p.response.Write(data)
}

func (p *promptWriter) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.due {
		p.due = false
		_ = http.NewResponseController(p.response).Flush() // the next write reports a failure
	}
}

// close keeps a late flush away from a response that has been handed back.
func (p *promptWriter) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.due = false
}
