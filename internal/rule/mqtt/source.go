package mqtt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/denopool/denopool/internal/rule/meter"
	"github.com/denopool/denopool/internal/rule/spool"
)

const (
	// MaxPayloadBytes is the largest message that a rule takes in or sends.
	MaxPayloadBytes = 32 << 20

	// burstBytes ends a burst, which is spooled and acknowledged together.
	burstBytes = 4 * bufferBytes
	// A broker that has sent this many messages unacknowledged is not slowed by a pause in reading.
	wideWindow = 64
	// leavingSilence is how long a shared subscription must be silent before its node leaves.
	leavingSilence = 100 * time.Millisecond
	leavingTimeout = time.Second

	subscriptionRefused = 0x80
)

// Source writes the messages of one subscription to a spool, and acknowledges each once it is written.
type Source struct {
	// Broker has the client id of the persistent session.
	Broker Broker
	Filter string
	// Leaving has the source unsubscribe on the way out, so that the broker turns to the other nodes.
	Leaving *atomic.Bool
	// Prepare runs before each connection.
	Prepare func(context.Context) error
	// Subscribed says that the broker has confirmed the subscription in this session. Record is told each change.
	Subscribed bool
	Record     func(subscribed bool)
	// Lost runs when the broker no longer has a session that was subscribed.
	Lost func()
	// Predecessors are emptied first, in order.
	Predecessors []Predecessor
	// HasSuccessor says that another node has subscribed, so emptying them is all there is to do.
	HasSuccessor bool

	Spool *spool.Spool
	Stage *meter.Stage
	Link  *meter.Link
}

// spoolError is a failure that connecting again cannot mend.
type spoolError struct{ error }

// Run receives until ctx ends, reconnecting as needed. It fails only if the spool does.
func (s *Source) Run(ctx context.Context) error {
	var failure spoolError
	s.Link.Keep(ctx, func() error {
		if err := s.receive(ctx); !errors.As(err, &failure) {
			return err
		}
		return nil
	})
	return failure.error
}

func (s *Source) receive(ctx context.Context) error {
	if s.HasSuccessor {
		return s.takeOver(ctx)
	}
	if err := s.Prepare(ctx); err != nil {
		return err
	}
	if err := s.takeOver(ctx); err != nil {
		return err
	}
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	return (&subscription{Source: s, connection: c, ready: s.Link.Up}).run(ctx)
}

func (s *Source) connect(ctx context.Context) (*connection, error) {
	c, err := connect(ctx, s.Broker, true)
	if errors.As(err, new(greetingError)) {
		s.record(false) // the broker may have begun an empty session, which would pass for the old one
	}
	if err == nil && !c.resumed {
		if s.Subscribed && c.lostSession(s.Broker) {
			s.Lost()
		}
		s.record(false)
	}
	return c, err
}

// lostSession is never true in MQTT 3.1, which does not say whether a session was resumed.
func (c *connection) lostSession(broker Broker) bool {
	return !c.resumed && broker.ProtocolVersion != "3.1"
}

func (s *Source) record(subscribed bool) {
	s.Subscribed = subscribed
	s.Record(subscribed)
}

// subscription is a Source on one connection.
type subscription struct {
	*Source
	*connection
	// ready runs once the broker has the subscription.
	ready func()

	messages     []*packets.PublishPacket
	records      []spool.Record
	replies      []packets.ControlPacket
	wide         bool
	unsubscribed bool
	pinged       bool
	active       atomic.Bool

	// spooling keeps the goodbye from coming between writing a message and acknowledging it.
	spooling sync.Mutex
	left     bool
}

// run receives until the connection is closed or the spool fails.
func (s *subscription) run(ctx context.Context) error {
	defer func() { _ = s.close(errDisconnected) }()
	// Subscribing again would repeat the retained messages. A shared subscription gets none, and may have been left.
	if s.Subscribed && !strings.HasPrefix(s.Filter, "$share/") {
		s.ready()
	} else {
		request := packets.NewControlPacket(packets.Subscribe).(*packets.SubscribePacket)
		request.MessageID, request.Topics, request.Qoss = 1, []string{s.Filter}, []byte{byte(s.Broker.QoS)}
		_ = s.write(request) // a failure closes the connection
	}
	defer context.AfterFunc(ctx, s.leave)()

	for {
		if err := s.takeBurst(ctx); err != nil {
			return err
		}
	}
}

func (s *subscription) takeBurst(ctx context.Context) error {
	// Not reading is what pushes back on the broker.
	room := s.Spool.WaitForRoom(ctx) == nil
	s.readBurst()
	if err := s.store(room); err != nil {
		return spoolError{err}
	}
	return context.Cause(s.alive)
}

// leave ends the connection cleanly. The broker keeps whatever is not yet acknowledged.
func (s *subscription) leave() {
	s.closeAfter(leavingTimeout + closeTimeout)
	if s.Leaving.Load() {
		_ = s.write(unsubscribe(s.Filter))
		// What the broker has already queued for this node would otherwise wait for its return.
		for deadline := time.Now().Add(leavingTimeout); time.Now().Before(deadline); {
			if time.Sleep(leavingSilence); !s.active.Swap(false) {
				break
			}
		}
	}
	s.spooling.Lock()
	defer s.spooling.Unlock()
	s.left = true
	s.disconnect()
}

// readBurst waits for a packet, and takes those that came with it.
func (s *subscription) readBurst() {
	for size := 0; size < burstBytes; {
		packet, err := s.read()
		if err != nil {
			return
		}
		switch p := packet.(type) {
		case *packets.PublishPacket:
			s.messages = append(s.messages, p)
			size += p.RemainingLength
			if s.wide = s.wide || p.Qos > 0 && len(s.messages) >= wideWindow; p.Qos == 0 || s.wide {
				s.socket.unhurried++
			}
		case *packets.PubrelPacket:
			s.replies = append(s.replies, reply(packets.Pubcomp, p.MessageID))
		case *packets.SubackPacket:
			if slices.Contains(p.ReturnCodes, subscriptionRefused) {
				_ = s.close(fmt.Errorf("the broker refused the subscription to %q", s.Filter))
				return
			}
			s.record(true)
			s.ready()
		case *packets.UnsubackPacket:
			s.unsubscribed = true
		case *packets.PingrespPacket:
			s.pinged = true
		}
		if s.reader.Buffered() == 0 {
			return
		}
	}
}

// store spools the burst and then acknowledges it.
func (s *subscription) store(room bool) error {
	s.spooling.Lock()
	defer s.spooling.Unlock()
	start := time.Now()
	for _, message := range s.messages {
		switch {
		case message.Qos == 0:
			s.Stage.Unconfirmed.Add(1)
		case s.left || !room:
			continue
		case message.Qos == 1:
			s.replies = append(s.replies, reply(packets.Puback, message.MessageID))
		default:
			s.replies = append(s.replies, reply(packets.Pubrec, message.MessageID))
		}
		if room {
			s.accept(message)
		}
	}
	if err := s.Spool.Append(s.records); err != nil {
		return err
	}
	if len(s.messages) > 0 {
		s.active.Store(true)
		s.Stage.Out.Add(uint64(len(s.records)))
		s.Stage.Took(start, len(s.messages))
	}
	_ = s.write(s.replies...) // what is not acknowledged comes again
	clear(s.messages)
	clear(s.records)
	s.messages, s.records, s.replies = s.messages[:0], s.records[:0], s.replies[:0]
	return nil
}

func (s *subscription) accept(message *packets.PublishPacket) {
	s.Stage.In.Add(1)
	if size := len(message.Payload); size > MaxPayloadBytes {
		s.Stage.Fail(fmt.Errorf("dropped a message of %d bytes on %q: the limit is %d", size, message.TopicName, MaxPayloadBytes))
		return
	}
	s.records = append(s.records, spool.Record{Topic: message.TopicName, Payload: message.Payload, QoS: message.Qos, ID: message.MessageID})
}

// EndSession makes the broker forget the persistent session of broker.ClientID, and all it holds.
func EndSession(ctx context.Context, broker Broker) error {
	c, err := connect(ctx, broker, false)
	if err != nil {
		return err
	}
	c.disconnect()
	for err == nil {
		_, err = c.read()
	}
	return nil
}
