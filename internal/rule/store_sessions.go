package rule

import (
	"slices"

	"github.com/denopool/denopool/internal/rule/mqtt"
)

// fitSessions records the session that the source is about to make. One of another client id is kept for the source
// to take over, if it is of the same stream and broker; the others are ended and returned. One with the same id at
// another address stays until the rule is deleted, since that may be the same broker by another name.
// A draining run makes no session, and goes by its successor's: until that is known, any may be in use.
func (s *store) fitSessions(r *run, sameStream bool) (ended []sessionState, err error) {
	current, inUse := r.plan.broker, r.successor
	var kept []sessionState
	if !r.draining {
		kept, inUse = append(kept, sessionState{Broker: current, Filter: r.plan.filter, Shared: r.plan.Shared}), current.ClientID
	} else if inUse == "" {
		return nil, nil
	}
	for _, session := range s.state.Sessions {
		replaced := session.ClientID != inUse
		switch {
		case replaced && sameStream && session.Server == current.Server:
			session.Superseded = true
			// Another node that once held the rule may have ended it, with nothing lost.
			session.Subscribed = session.Subscribed && (!r.draining || session.Shared)
			kept = append(kept, session)
		case replaced:
			if err := r.runner.sessions.end(session.Broker); err != nil {
				return nil, err
			}
			ended = append(ended, session)
		case r.draining || session.Server != current.Server:
			session.Subscribed, session.Superseded = session.Subscribed && !session.Superseded, false
			kept = append(kept, session)
		default:
			kept[0].Subscribed = session.Subscribed && !session.Superseded && session.QoS == current.QoS
		}
	}
	s.state.Sessions = kept
	return ended, nil
}

// predecessors gives a server's superseded sessions, oldest first. Each is passed to end once it is empty, and then forgotten.
func (s *store) predecessors(server string, end func(mqtt.Broker) error) (found []mqtt.Predecessor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range slices.Backward(s.state.Sessions) {
		if !session.Superseded || session.Server != server {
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
