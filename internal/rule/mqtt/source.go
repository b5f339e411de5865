package mqtt

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"golang.org/x/sync/semaphore"

	"github.com/denopool/denopool/internal/rule/meter"
	"github.com/denopool/denopool/internal/rule/spool"
)

const (
	// MaxPayloadBytes is the largest message that a rule takes in or sends.
	MaxPayloadBytes = 32 << 20

	// What may be received but not yet spooled.
	inboxMessages = 1024
	inboxBytes    = 4 << 20

	// How long a shared subscription must be silent before its node leaves.
	leavingSilence = 100 * time.Millisecond

	subscriptionRefused = 0x80
)

// Source writes the messages of one subscription to a spool, and acknowledges each once it is written.
type Source struct {
	// Broker has the client id of the persistent session.
	Broker Broker
	Filter string
	// Shared unsubscribes on the way out, so that the broker turns to the other nodes.
	Shared bool
	// Prepare runs before each connection.
	Prepare func(context.Context) error
	// Subscribed runs after each, and is told whether the broker still had the session.
	Subscribed func(resumed bool)

	Spool *spool.Spool
	Stage *meter.Stage
	Link  *meter.Link
}

// Run receives until ctx ends, reconnecting as needed. It fails only if the spool does.
func (s *Source) Run(ctx context.Context) (spoolErr error) {
	s.Link.Keep(ctx, func() error {
		if err := s.Prepare(ctx); err != nil {
			return err
		}
		in := &inbox{messages: make(chan paho.Message, inboxMessages), room: semaphore.NewWeighted(inboxBytes)}
		c, err := connect(ctx, s.Broker, in.put)
		if err != nil {
			return err
		}
		defer c.close()
		receiving, stop := context.WithCancel(c.alive)
		defer stop()
		go func() {
			defer stop()
			s.subscribe(ctx, c, in)
		}()
		if spoolErr = s.receive(receiving, c, in); spoolErr != nil {
			return nil
		}
		return context.Cause(c.alive)
	})
	return spoolErr
}

// subscribe holds the subscription until ctx or the connection ends. It runs
// beside receive, since a resumed session may deliver a backlog ahead of the answer.
func (s *Source) subscribe(ctx context.Context, c *connection, in *inbox) {
	token := c.client.Subscribe(s.Filter, byte(s.Broker.QoS), nil)
	if err := c.await(ctx, token); err != nil {
		c.lose(fmt.Errorf("subscribe: %w", err))
		return
	}
	for _, granted := range token.(*paho.SubscribeToken).Result() {
		if granted == subscriptionRefused {
			c.lose(fmt.Errorf("the broker refused the subscription to %q", s.Filter))
			return
		}
	}
	s.Subscribed(c.resumed)
	s.Link.Up()
	select {
	case <-c.alive.Done():
	case <-ctx.Done():
		if s.Shared {
			s.leave(c, in)
		}
	}
}

// leave unsubscribes, and takes what the broker had already queued for this node.
func (s *Source) leave(c *connection, in *inbox) {
	ctx, cancel := context.WithTimeout(c.alive, closeTimeout)
	defer cancel()
	_ = c.await(ctx, c.client.Unsubscribe(s.Filter))
	for ctx.Err() == nil && in.active.Swap(false) {
		time.Sleep(leavingSilence)
	}
}

// receive spools until ctx ends. The broker keeps whatever it leaves unacknowledged.
func (s *Source) receive(ctx context.Context, c *connection, in *inbox) error {
	var messages []paho.Message
	var records []spool.Record
	for last := false; !last && s.Spool.WaitForRoom(ctx) == nil; {
		messages, last = in.take(ctx, messages[:0])
		start := time.Now()
		for _, message := range messages {
			// Subscribing again repeats retained messages, which a resumed session has had.
			if message.Retained() && c.resumed && !message.Duplicate() {
				continue
			}
			s.Stage.In.Add(1)
			if message.Qos() == 0 {
				s.Stage.Unconfirmed.Add(1)
			}
			if size := len(message.Payload()); size > MaxPayloadBytes {
				s.Stage.Fail(fmt.Errorf("dropped a message of %d bytes on %q: the limit is %d", size, message.Topic(), MaxPayloadBytes))
				continue
			}
			records = append(records, spool.Record{Topic: message.Topic(), Payload: message.Payload(), QoS: message.Qos(), ID: message.MessageID()})
		}
		if err := s.Spool.Append(records); err != nil {
			return err
		}
		s.Stage.Out.Add(uint64(len(records)))
		s.Stage.Took(start, len(messages))
		c.wire.hold(true)
		for _, message := range messages {
			message.Ack()
		}
		c.wire.hold(false)
		clear(messages)
		clear(records)
		records = records[:0]
	}
	return nil
}

// inbox hands messages from paho to the goroutine that spools them. When it is
// full paho stops reading, which pushes back on the broker.
type inbox struct {
	messages chan paho.Message
	room     *semaphore.Weighted
	active   atomic.Bool
}

func inboxCost(message paho.Message) int64 { return int64(min(len(message.Payload()), inboxBytes)) }

func (in *inbox) put(c *connection, message paho.Message) {
	in.active.Store(true)
	if in.room.Acquire(c.alive, inboxCost(message)) != nil {
		return
	}
	select {
	case in.messages <- message:
	case <-c.alive.Done():
	}
}

// take waits for a message, then adds all that are there. It reports whether ctx has ended.
func (in *inbox) take(ctx context.Context, messages []paho.Message) (_ []paho.Message, last bool) {
	select {
	case message := <-in.messages:
		messages = append(messages, message)
	case <-ctx.Done():
	}
	for range len(in.messages) {
		messages = append(messages, <-in.messages)
	}
	var cost int64
	for _, message := range messages {
		cost += inboxCost(message)
	}
	in.room.Release(cost)
	return messages, ctx.Err() != nil
}

// EndSession makes the broker forget the persistent session of broker.ClientID, and all it holds.
func EndSession(ctx context.Context, broker Broker) error {
	c, err := connect(ctx, broker, nil)
	if err != nil {
		return err
	}
	c.close()
	return nil
}
