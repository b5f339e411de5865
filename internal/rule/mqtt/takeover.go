package mqtt

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

const (
	// A predecessor is given up after this many failures to connect to a broker that is known to be up.
	maxPredecessorFailures = 5
	// A broker may fetch what it holds for a session some time after it has answered.
	emptySilence = 50 * time.Millisecond
	// So many messages after that long, in one of the first rounds, are taken for a backlog.
	// It has ended after silentRounds with none, and is read for no longer than maxCatchUp.
	backlogRound = 256
	firstRounds  = 2
	silentRounds = 20
	maxCatchUp   = 30 * time.Second
)

// Predecessor is a session at the same broker that the source's own replaces.
type Predecessor struct {
	// Broker has its client id.
	Broker     Broker
	Filter     string
	Subscribed bool
	// Retire runs once its messages are in the spool, or known to be lost.
	Retire func()

	failures int
}

// takeOver spools what the predecessors hold, ahead of anything new. The new session subscribes before
// they unsubscribe, so that nothing falls between them; what is published meanwhile comes twice.
func (s *Source) takeOver(ctx context.Context) error {
	for len(s.Predecessors) > 0 {
		if !s.HasSuccessor {
			if err := s.subscribeOnly(ctx); err != nil {
				return err
			}
		}
		old := &s.Predecessors[0]
		if err := s.empty(ctx, old); err != nil {
			return fmt.Errorf("taking over from the session %s: %w", old.Broker.ClientID, err)
		}
		old.Retire()
		s.Predecessors = s.Predecessors[1:]
	}
	return nil
}

// subscribeOnly acknowledges nothing, so the broker keeps it all for the next connection.
func (s *Source) subscribeOnly(ctx context.Context) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	errSubscribed := errors.New("subscribed")
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err = (&subscription{Source: s, connection: c, left: true, ready: func() { stop(errSubscribed) }}).run(ctx)
	if errors.Is(context.Cause(ctx), errSubscribed) && !errors.As(err, new(spoolError)) {
		return nil
	}
	return err
}

func (s *Source) empty(ctx context.Context, old *Predecessor) error {
	c, err := connect(ctx, old.Broker, true)
	if err != nil {
		if !s.HasSuccessor || errors.As(err, new(greetingError)) {
			old.failures++
		}
		if old.failures < maxPredecessorFailures || ctx.Err() != nil {
			return err
		}
		s.Lost()
		return nil
	}
	if old.Subscribed && c.lostSession(old.Broker) {
		s.Lost()
	}
	defer func() { _ = c.close(errDisconnected) }()
	emptying := &subscription{Source: s, connection: c}
	defer context.AfterFunc(ctx, emptying.leave)()
	if err := emptying.catchUp(ctx); err != nil {
		return err
	}
	return emptying.exhaust(ctx, old.Filter)
}

// catchUp reads a backlog while it is still subscribed to, since a broker may discard what it
// has not sent when that ends. NATS does. Without a backlog it is brief, as the new session is waiting.
func (s *subscription) catchUp(ctx context.Context) error {
	deadline := time.Now().Add(maxCatchUp)
	for left, backlog := firstRounds, false; left > 0 && time.Now().Before(deadline); left-- {
		time.Sleep(emptySilence)
		messages, err := s.ask(ctx, packets.NewControlPacket(packets.Pingreq), &s.pinged)
		if err != nil {
			return err
		}
		// A busy broker may send the rest at any pace, so only silence shows that there is none.
		if backlog = backlog || messages >= backlogRound; backlog && messages > 0 {
			left = 1 + silentRounds
		}
	}
	return nil
}

// exhaust unsubscribes, and reads until nothing more comes.
func (s *subscription) exhaust(ctx context.Context, filter string) error {
	for quiet := 0; quiet < 2; {
		if quiet > 0 {
			time.Sleep(emptySilence)
		}
		messages, err := s.ask(ctx, unsubscribe(filter), &s.unsubscribed)
		if err != nil {
			return err
		}
		if quiet++; messages > 0 {
			quiet = 0
		}
	}
	return ctx.Err()
}

// ask spools and counts the messages that come ahead of a request's answer:
// those that our acknowledgements have made room for.
func (s *subscription) ask(ctx context.Context, request packets.ControlPacket, answered *bool) (messages uint64, err error) {
	before := s.Stage.In.Load()
	*answered = false
	_ = s.write(request) // a failure closes the connection
	for !*answered && err == nil {
		err = s.takeBurst(ctx)
	}
	return s.Stage.In.Load() - before, err
}

func unsubscribe(filter string) packets.ControlPacket {
	request := packets.NewControlPacket(packets.Unsubscribe).(*packets.UnsubscribePacket)
	request.MessageID, request.Topics = 2, []string{filter}
	return request
}
