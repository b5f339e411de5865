// Package api is the server's HTTP interface: calls, eKuiper's REST routes and
// the pool's health. openapi.json describes it.
package api

import (
	"context"
	_ "embed"
	"net/http"

	"github.com/hashicorp/go-hclog"

	"github.com/denopool/denopool/internal/rule"
	"github.com/denopool/denopool/internal/server/catalog"
	"github.com/denopool/denopool/internal/server/function"
	"github.com/denopool/denopool/internal/server/placement"
	"github.com/denopool/denopool/internal/store"
	"github.com/denopool/denopool/pool/admin"
)

//go:embed openapi.json
var description []byte

// API holds what the routes work on.
type API struct {
	Catalog   *catalog.Catalog
	Functions *function.Registry
	Rules     *placement.Scheduler
	Admin     http.Handler
	// Apply returns once this node runs what the store holds.
	Apply  func(context.Context)
	Logger hclog.Logger
}

// Handler serves every route. It checks no credentials: see [Guard].
func (a *API) Handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, handler := range a.routes() {
		mux.Handle(pattern, handler)
	}
	return mux
}

func (a *API) routes() map[string]http.Handler {
	routes := map[string]http.Handler{
		"POST /call/{id}":        http.HandlerFunc(a.call),
		"POST /call/{id}/{func}": http.HandlerFunc(a.call),

		"GET /udf/javascript":         a.list(store.Function),
		"POST /udf/javascript":        a.change(a.putFunction),
		"GET /udf/javascript/{id}":    a.query(a.getFunction),
		"PUT /udf/javascript/{id}":    a.change(a.putFunction),
		"DELETE /udf/javascript/{id}": a.remove(store.Function),

		"GET /streams":         a.list(store.Stream),
		"POST /streams":        a.change(a.putStream),
		"GET /streams/{id}":    a.query(a.getStream),
		"PUT /streams/{id}":    a.change(a.putStream),
		"DELETE /streams/{id}": a.remove(store.Stream),

		"GET /rules":               a.query(a.listRules),
		"POST /rules":              a.change(a.putRule),
		"POST /rules/validate":     http.HandlerFunc(a.validateRule),
		"GET /rules/{id}":          a.query(a.getRule),
		"PUT /rules/{id}":          a.change(a.putRule),
		"DELETE /rules/{id}":       a.remove(store.Rule),
		"GET /rules/{id}/status":   a.query(a.getRuleStatus),
		"POST /rules/{id}/start":   a.change(a.startRule),
		"POST /rules/{id}/stop":    a.change(a.stopRule),
		"POST /rules/{id}/restart": a.change(a.restartRule),

		"GET /data/export":        a.query(a.exportAll),
		"POST /data/export":       a.query(a.exportRules),
		"POST /data/import":       http.HandlerFunc(a.importData),
		"GET /data/import/status": a.query(a.getImportStatus),
		"POST /ruleset/export":    a.query(a.exportRuleset),
		"POST /ruleset/import":    a.change(a.importRuleset),

		"GET /ping": http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
		"GET /openapi.json": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			send(w, http.StatusOK, jsonType, description)
		}),
	}
	for path, section := range map[string]string{"sources": rule.SourceSettings, "sinks": rule.SinkSettings} {
		routes["GET /metadata/"+path+"/yaml/{kind}"] = a.getSettings(section)
		routes["PUT /metadata/"+path+"/{kind}/confKeys/{key}"] = a.putSettings(section)
		routes["DELETE /metadata/"+path+"/{kind}/confKeys/{key}"] = a.deleteSettings(section)
	}
	for _, pattern := range admin.Routes() {
		routes[pattern] = a.Admin
	}
	return routes
}
