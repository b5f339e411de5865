package rule

import (
	"slices"

	"github.com/denopool/denopool/internal/rule/mqtt"
)

// fitSessions records the session that the source is about to make. One of another client id is kept for the source
// to take over, if it is of the same stream and broker; the others are ended and returned. One with the same id at
// another address stays until the rule is deleted, since that may be the same broker by another name.
// A draining run ends only this node's own sessions: another node may be using the others.
func (s *store) fitSessions(r *run, sameStream bool) (ended []sessionState, err error) {
	current := r.plan.broker
	var kept []sessionState
	if !r.draining {
		kept = append(kept, sessionState{Broker: current, Filter: r.plan.filter, Shared: r.plan.Shared})
	}
	for _, session := range s.state.Sessions {
		replaced := session.ClientID != current.ClientID
		switch {
		case replaced && !r.draining && sameStream && session.Server == current.Server:
			session.Superseded = true
			kept = append(kept, session)
		case replaced && (!r.draining || session.Shared):
			if err := r.runner.sessions.end(session.Broker); err != nil {
				return nil, err
			}
			ended = append(ended, session)
		case r.draining || session.Server != current.Server:
			kept = append(kept, session)
		default:
			kept[0].Subscribed = session.Subscribed && !session.Superseded && session.QoS == current.QoS
		}
	}
	s.state.Sessions = kept
	return ended, nil
}

// predecessors gives the superseded sessions, oldest first. Each is passed to end once it is empty, and then forgotten.
func (s *store) predecessors(end func(mqtt.Broker) error) (found []mqtt.Predecessor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range slices.Backward(s.state.Sessions) {
		if !session.Superseded || session.Server != s.state.Sessions[0].Server {
			continue
		}
		found = append(found, mqtt.Predecessor{Broker: session.Broker, Filter: session.Filter, Subscribed: session.Subscribed, Retire: func() {
			if end(session.Broker) != nil {
				return // The next start tries again.
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			s.state.Sessions = slices.DeleteFunc(s.state.Sessions, func(other sessionState) bool {
				return other.ClientID == session.ClientID && other.Server == session.Server
			})
		}})
	}
	return found
}

func (s *store) subscribed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.Sessions[0].Subscribed
}

func (s *store) recordSubscribed(subscribed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Sessions[0].Subscribed = subscribed
}
