package api

import (
	"fmt"
	"net/http"

	"github.com/denopool/denopool/internal/rule"
	"github.com/denopool/denopool/internal/server/catalog"
	"github.com/denopool/denopool/internal/store"
)

func (a *API) list(kind store.Kind) http.Handler {
	return a.query(func(*http.Request) (any, error) { return a.Catalog.Names(kind), nil })
}

func (a *API) remove(kind store.Kind) http.Handler {
	return a.change(func(r *http.Request) (confirmation, error) {
		name := r.PathValue("id")
		return confirmed(fmt.Sprintf("%s %s is deleted", kind, name)), a.Catalog.Delete(r.Context(), kind, name)
	})
}

// written confirms a POST, which creates, or a PUT, which creates or replaces.
func written(r *http.Request, kind store.Kind, name string) confirmation {
	if r.Method == http.MethodPost {
		return confirmation{http.StatusCreated, fmt.Sprintf("%s %s is created", kind, name)}
	}
	return confirmed(fmt.Sprintf("%s %s is updated", kind, name))
}

func (a *API) getFunction(r *http.Request) (any, error) { return a.Catalog.Function(r.PathValue("id")) }

func (a *API) putFunction(r *http.Request) (confirmation, error) {
	body, err := readText(r)
	if err != nil {
		return confirmation{}, err
	}
	id, err := a.Catalog.PutFunction(r.Context(), r.PathValue("id"), body)
	return written(r, store.Function, id), err
}

func (a *API) getStream(r *http.Request) (any, error) { return a.Catalog.Stream(r.PathValue("id")) }

func (a *API) putStream(r *http.Request) (confirmation, error) {
	var body struct {
		SQL string `json:"sql"`
	}
	if err := readJSON(r, &body); err != nil {
		return confirmation{}, err
	}
	name, err := a.Catalog.PutStream(r.Context(), r.PathValue("id"), body.SQL)
	return written(r, store.Stream, name), err
}

func settingsRef(r *http.Request, section string) rule.SettingsRef {
	return rule.SettingsRef{Section: section, Kind: r.PathValue("kind"), Key: r.PathValue("key")}
}

func (a *API) getSettings(section string) http.Handler {
	return a.query(func(r *http.Request) (any, error) { return a.Catalog.Settings(section, r.PathValue("kind")), nil })
}

func (a *API) putSettings(section string) http.Handler {
	return a.change(func(r *http.Request) (confirmation, error) {
		body, err := readText(r)
		if err != nil {
			return confirmation{}, err
		}
		ref := settingsRef(r, section)
		return written(r, store.Settings, catalog.SettingsName(ref)), a.Catalog.PutSettings(r.Context(), ref, body)
	})
}

func (a *API) deleteSettings(section string) http.HandlerFunc {
	remove := a.remove(store.Settings)
	return func(w http.ResponseWriter, r *http.Request) {
		r.SetPathValue("id", catalog.SettingsName(settingsRef(r, section)))
		remove.ServeHTTP(w, r)
	}
}
