package placement

import (
	"context"
	"encoding/json"
)

// Running is the state of a rule that is at work.
const Running = "running"

// Status is eKuiper's reply on a rule. In a cluster it also has "node", and "session" once a leased rule has subscribed.
type Status map[string]any

// State is "running", "stopped" or "stopped by error".
func (s Status) State() any { return s["status"] }

// Status reports on a rule, from the node that holds its lease if it has one.
func (s *Scheduler) Status(ctx context.Context, id string) Status {
	local := s.localStatus(id)
	if s.node == nil || local.State() == Running {
		return local
	}
	if plan, err := s.plan(id); err == nil && (plan == nil || plan.Shared) {
		return local
	}
	var remote Status
	if err := s.node.AskStatus(ctx, id, &remote); err == nil {
		return remote
	}
	if local.State() == "stopped" {
		local["message"] = "waiting for a node to take the rule's lease"
	}
	return local
}

func (s *Scheduler) localStatus(id string) Status {
	status := Status{}
	text, _ := json.Marshal(s.runner.Status(id))
	_ = json.Unmarshal(text, &status)
	if s.node != nil {
		status["node"] = s.node.Name
		if session := s.runner.Session(id); session != "" {
			status["session"] = session
		}
	}
	return status
}
