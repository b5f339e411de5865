package api

import (
	"errors"
	"net/http"
	"sync"

	"github.com/denopool/denopool/internal/gather"
	"github.com/denopool/denopool/internal/server/function"
	"github.com/denopool/denopool/pool"
)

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
	lines := gather.NewWriter(flushing{w})
	defer lines.Close()
	answer.WriteLines(lines)
}

// flushing sends each write to the client at once.
type flushing struct{ http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.ResponseWriter.Write(data)
	return n, errors.Join(err, http.NewResponseController(f.ResponseWriter).Flush())
}
