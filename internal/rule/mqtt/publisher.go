package mqtt

import (
	"context"
	"math"
	"sync"

	"github.com/eclipse/paho.mqtt.golang/packets"
	"golang.org/x/sync/semaphore"

	"github.com/denopool/denopool/internal/rule/spool"
)

const (
	// window is how many messages may be sent but not yet confirmed.
	window = 1024
	// Mosquitto silently drops QoS 2 messages beyond 20 in flight.
	windowQoS2 = 10
)

// Feed is what a Publisher sends.
type Feed interface {
	// Next waits for the records after those it last gave.
	Next(ctx context.Context) ([]spool.Record, error)
	// Confirm reports that the broker has a record. Calls are in order.
	Confirm(seq uint64)
}

// Publisher sends messages in order over one connection, without waiting for each answer.
type Publisher struct {
	*connection
	qos      byte
	retained bool
	window   int64
	room     *semaphore.Weighted
	batch    []packets.ControlPacket

	mu      sync.Mutex
	flights []flight
	// landed is one less than the message id of flights[0]. Ids run from 1 to 65535 and wrap.
	landed int
}

// flight is a message that is not yet confirmed. A broker may answer out of order.
type flight struct {
	seq      uint64
	answered bool
}

// NewPublisher connects. The caller must call Run.
func NewPublisher(ctx context.Context, broker Broker, retained bool) (*Publisher, error) {
	c, err := connect(ctx, broker, false)
	if err != nil {
		return nil, err
	}
	p := &Publisher{connection: c, qos: byte(broker.QoS), retained: retained, window: window}
	if p.qos == 2 {
		p.window = windowQoS2
	}
	p.room = semaphore.NewWeighted(p.window)
	return p, nil
}

// Run sends until the connection fails or sending ends. It then waits for the
// outstanding answers as long as waiting lasts, and disconnects.
func (p *Publisher) Run(sending, waiting context.Context, feed Feed, topic func(*spool.Record) string) error {
	sending, stop := context.WithCancel(sending)
	defer context.AfterFunc(waiting, func() { _ = p.close(context.Cause(waiting)) })()
	var reader sync.WaitGroup
	reader.Go(func() {
		defer stop()
		p.readAnswers(feed)
	})
	for sending.Err() == nil {
		records, err := feed.Next(sending)
		for ; err == nil && len(records) > 0; records = records[len(p.batch):] {
			err = p.send(sending, records, feed, topic)
		}
		if err != nil {
			break
		}
	}
	_ = p.room.Acquire(p.alive, p.window)
	p.disconnect()
	reader.Wait()
	return context.Cause(p.alive)
}

// send publishes as many records as the window has room for, and leaves them in p.batch.
func (p *Publisher) send(ctx context.Context, records []spool.Record, feed Feed, topic func(*spool.Record) string) error {
	p.batch = p.batch[:0]
	if p.qos > 0 {
		if err := p.room.Acquire(ctx, 1); err != nil {
			return err
		}
		count := 1
		for count < len(records) && p.room.TryAcquire(1) {
			count++
		}
		records = records[:count]
	}
	p.mu.Lock()
	for i := range records {
		message := packets.NewControlPacket(packets.Publish).(*packets.PublishPacket)
		message.Qos, message.Retain, message.TopicName, message.Payload = p.qos, p.retained, topic(&records[i]), records[i].Payload
		if p.qos > 0 {
			message.MessageID = uint16((p.landed+len(p.flights))%math.MaxUint16 + 1)
			p.flights = append(p.flights, flight{seq: records[i].Seq})
		}
		p.batch = append(p.batch, message)
	}
	p.mu.Unlock()
	defer clear(p.batch)
	if err := p.write(p.batch...); err != nil || p.qos > 0 {
		return err
	}
	for i := range records {
		feed.Confirm(records[i].Seq)
	}
	return nil
}

// readAnswers returns when the connection is closed.
func (p *Publisher) readAnswers(feed Feed) {
	for {
		packet, err := p.read()
		if err != nil {
			return
		}
		switch answer := packet.(type) {
		case *packets.PubackPacket:
			p.socket.unhurried++
			p.land(answer.MessageID, feed)
		case *packets.PubrecPacket:
			_ = p.write(reply(packets.Pubrel, answer.MessageID)) // a failure closes the connection
		case *packets.PubcompPacket:
			p.land(answer.MessageID, feed)
		}
	}
}

func (p *Publisher) land(id uint16, feed Feed) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := (int(id) - 1 - p.landed + math.MaxUint16) % math.MaxUint16; at < len(p.flights) {
		p.flights[at].answered = true
	}
	for len(p.flights) > 0 && p.flights[0].answered {
		feed.Confirm(p.flights[0].seq)
		p.flights, p.landed = p.flights[1:], (p.landed+1)%math.MaxUint16
		p.room.Release(1)
	}
}
