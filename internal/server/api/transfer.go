package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/denopool/denopool/internal/server/catalog"
)

// backupHeader names the file in which a full import saved what it replaced.
const backupHeader = "Denopool-Backup"

func (a *API) exportAll(*http.Request) (any, error) { return a.Catalog.Export() }

func (a *API) exportRules(r *http.Request) (any, error) {
	var ids []string
	if err := readJSON(r, &ids); err != nil {
		return nil, err
	}
	return a.Catalog.ExportRules(ids)
}

func (a *API) exportRuleset(*http.Request) (any, error) {
	export, err := a.Catalog.Export()
	if err != nil {
		return nil, err
	}
	return export.Ruleset, nil
}

func (a *API) getImportStatus(*http.Request) (any, error) { return a.Catalog.LastImport(), nil }

func readImport(r *http.Request) (*catalog.Export, error) {
	var body struct {
		Content string `json:"content"`
		File    string `json:"file"`
	}
	switch err := readJSON(r, &body); {
	case err != nil:
		return nil, err
	case body.File != "":
		return nil, errors.New(`"file" is not supported: send the export itself, as a string in "content"`)
	case body.Content == "":
		return nil, errors.New(`invalid body: it must have the export, as a string, in "content"`)
	}
	return catalog.ParseExport(body.Content)
}

func (a *API) importData(w http.ResponseWriter, r *http.Request) {
	a.query(func(r *http.Request) (any, error) {
		partial, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("partial"), "0"))
		if err != nil {
			return nil, errors.New("partial must be 1 or 0")
		}
		content, err := readImport(r)
		if err != nil {
			return nil, err
		}
		result, err := a.Catalog.Import(r.Context(), content, !partial)
		if err != nil {
			return nil, err
		}
		if !partial {
			a.Logger.Info("an import replaced every definition", "backup", result.Backup)
			w.Header().Set(backupHeader, result.Backup)
		}
		a.Apply(r.Context())
		return map[string]any{"ErrorMsg": "", "ConfigResponse": result.Refused}, result.Err()
	})(w, r)
}

func (a *API) importRuleset(r *http.Request) (confirmation, error) {
	content, err := readImport(r)
	if err != nil {
		return confirmation{}, err
	}
	result, err := a.Catalog.Import(r.Context(), &catalog.Export{Ruleset: content.Ruleset}, false)
	if err != nil {
		return confirmation{}, err
	}
	return confirmed(fmt.Sprintf("imported %d streams, 0 tables and %d rules", len(content.Streams), len(content.Rules))), result.Err()
}
