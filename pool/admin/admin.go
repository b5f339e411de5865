// Package admin serves the health, workers, statistics and Prometheus metrics
// of a pool over HTTP. `denopool workers --server URL` reads these routes, so
// it can inspect any program that mounts the handler.
//
// The handler has no authentication, and its statistics include scripts' error
// messages: serve it on loopback, or behind your own access control.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/denopool/denopool/pool"
)

// Options add what the surrounding program knows. The zero value adds nothing.
type Options struct {
	// Ready, if set, is a further condition for /readyz and for a healthy report.
	Ready func() error
	// Collectors are served at /metrics beside the pool's own.
	Collectors []prometheus.Collector
}

// Handler serves the routes that [Routes] lists.
type Handler struct {
	pool     *pool.Pool
	ready    func() error
	recorder *recorder
	metrics  http.Handler
	mux      *http.ServeMux
	close    func()
}

var routes = map[string]func(*Handler, http.ResponseWriter, *http.Request){
	"GET /healthz":               (*Handler).serveLiveness,
	"GET /readyz":                (*Handler).serveReadiness,
	"GET /metrics":               (*Handler).serveMetrics,
	"GET /stats":                 (*Handler).serveStats,
	"GET /workers":               (*Handler).serveWorkers,
	"POST /workers/recycle":      (*Handler).serveRecycle,
	"POST /workers/{id}/recycle": (*Handler).serveRecycle,
}

// Routes lists the handler's [http.ServeMux] patterns, for mounting it beside other routes.
func Routes() []string {
	return slices.Sorted(maps.Keys(routes))
}

// New starts gathering statistics on p, until [Handler.Close].
func New(p *pool.Pool, options Options) *Handler {
	h := &Handler{pool: p, ready: options.Ready, recorder: newRecorder(time.Now()), mux: http.NewServeMux()}
	for pattern, serve := range routes {
		h.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { serve(h, w, r) })
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{h}, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(options.Collectors...)
	h.metrics = promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})

	stopObserving := p.Observe(h.recorder.record)
	ctx, stopSampling := context.WithCancel(context.Background())
	go h.sample(ctx)
	h.close = func() {
		stopObserving()
		stopSampling()
	}
	return h
}

// Close stops gathering statistics. It leaves the pool running.
func (h *Handler) Close() { h.close() }

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.mux.ServeHTTP(w, r) }

func (h *Handler) sample(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			h.recorder.endSecond(now, h.pool.Stats())
		}
	}
}

var errClosed = errors.New("the pool is closed")

// readiness says why calls cannot be served now, if they cannot.
func (h *Handler) readiness(stats pool.Stats) error {
	switch {
	case stats.Closed:
		return errClosed
	case stats.StartError != "" && stats.Workers == 0:
		return fmt.Errorf("no worker is running: %s", stats.StartError)
	case h.ready != nil:
		return h.ready()
	}
	return nil
}

func (h *Handler) serveLiveness(w http.ResponseWriter, _ *http.Request) {
	var err error
	if h.pool.Stats().Closed {
		err = errClosed
	}
	answerProbe(w, err)
}

func (h *Handler) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	answerProbe(w, h.readiness(h.pool.Stats()))
}

func (h *Handler) serveMetrics(w http.ResponseWriter, r *http.Request) {
	h.metrics.ServeHTTP(w, r)
}

func (h *Handler) serveStats(w http.ResponseWriter, _ *http.Request) {
	answer(w, http.StatusOK, h.Report())
}

func (h *Handler) serveWorkers(w http.ResponseWriter, _ *http.Request) {
	answer(w, http.StatusOK, h.workers())
}

func (h *Handler) serveRecycle(w http.ResponseWriter, r *http.Request) {
	// Browsers name the origin of every POST. Refusing them all also covers a
	// page whose host name was rebound to this address, which looks same-origin.
	if r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "" {
		refuse(w, http.StatusForbidden, "workers cannot be recycled from a web page")
		return
	}
	ids := []int{}
	wanted := r.PathValue("id")
	for _, worker := range h.pool.Workers() {
		if wanted == "" || wanted == strconv.Itoa(worker.ID) {
			ids = append(ids, worker.ID)
		}
	}
	if wanted != "" && len(ids) == 0 {
		refuse(w, http.StatusNotFound, fmt.Sprintf("there is no worker %q", wanted))
		return
	}
	var err error
	if wanted == "" {
		err = h.pool.Recycle()
	} else {
		err = h.pool.Recycle(ids...)
	}
	if err != nil {
		refuse(w, http.StatusConflict, err.Error())
		return
	}
	answer(w, http.StatusOK, map[string][]int{"recycled": ids})
}

func answerProbe(w http.ResponseWriter, err error) {
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	answer(w, http.StatusOK, map[string]string{"status": "ok"})
}

func refuse(w http.ResponseWriter, status int, message string) {
	answer(w, status, map[string]string{"message": message})
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // Fails only when the client has gone.
}
