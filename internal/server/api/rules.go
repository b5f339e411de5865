package api

import (
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/denopool/denopool/internal/rule"
	"github.com/denopool/denopool/internal/server/placement"
	"github.com/denopool/denopool/internal/store"
)

var errCannotStart = errors.New("the rule cannot start")

type ruleSummary struct {
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Status  any      `json:"status"`
	Tags    []string `json:"tags"`
	Trace   bool     `json:"trace"`
	Version string   `json:"version"`
}

func (a *API) listRules(r *http.Request) (any, error) {
	summaries := []*ruleSummary{}
	// In a cluster each status may be a question to another node.
	var asking sync.WaitGroup
	for _, id := range a.Catalog.Names(store.Rule) {
		summary := &ruleSummary{ID: id, Name: id}
		if definition, err := a.Catalog.Rule(id); err == nil {
			summary.Name, summary.Tags, summary.Version = definition.Name, definition.Tags, definition.Version
		}
		summaries = append(summaries, summary)
		asking.Go(func() { summary.Status = a.Rules.Status(r.Context(), id).State() })
	}
	asking.Wait()
	return summaries, nil
}

func (a *API) getRule(r *http.Request) (any, error) { return a.Catalog.RuleJSON(r.PathValue("id")) }

func (a *API) getRuleStatus(r *http.Request) (any, error) {
	id := r.PathValue("id")
	if _, err := a.Catalog.RuleJSON(id); err != nil {
		return nil, err
	}
	return a.Rules.Status(r.Context(), id), nil
}

func (a *API) putRule(r *http.Request) (confirmation, error) {
	body, err := readText(r)
	if err != nil {
		return confirmation{}, err
	}
	id, err := a.Catalog.PutRule(r.Context(), r.PathValue("id"), body)
	return written(r, store.Rule, id), err
}

func (a *API) validateRule(w http.ResponseWriter, r *http.Request) {
	body, err := readText(r)
	if err != nil {
		a.fail(w, r, err)
		return
	}
	var plan *rule.Plan
	definition, err := rule.Parse(body, "")
	if err == nil {
		plan, err = a.Catalog.Plan(definition)
	}
	if err != nil {
		send(w, http.StatusUnprocessableEntity, textType, []byte(err.Error()))
		return
	}
	sendJSON(w, http.StatusOK, map[string]any{"sources": []string{plan.Stream}, "valid": true})
}

func (a *API) startRule(r *http.Request) (confirmation, error) {
	id := r.PathValue("id")
	started := confirmed("rule " + id + " is started")
	definition, err := a.Catalog.Rule(id)
	if err != nil {
		return started, err
	}
	if definition.Triggered && a.Rules.Status(r.Context(), id).State() == placement.Running {
		return started, nil
	}
	_, err = a.restartRule(r)
	return started, err
}

func (a *API) restartRule(r *http.Request) (confirmation, error) {
	id := r.PathValue("id")
	definition, err := a.Catalog.Rule(id)
	if err != nil {
		return confirmation{}, err
	}
	if _, err := a.Catalog.Plan(definition); err != nil {
		return confirmation{}, fmt.Errorf("%w: %w", errCannotStart, err)
	}
	return confirmed("rule " + id + " is restarted"), a.Catalog.RestartRule(r.Context(), id)
}

func (a *API) stopRule(r *http.Request) (confirmation, error) {
	id := r.PathValue("id")
	return confirmed("rule " + id + " is stopped"), a.Catalog.StopRule(r.Context(), id)
}
