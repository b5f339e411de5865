package mqtt

import (
	"context"

	paho "github.com/eclipse/paho.mqtt.golang"
	"golang.org/x/sync/semaphore"

	"github.com/denopool/denopool/internal/rule/spool"
)

const (
	// What may be sent but not yet confirmed.
	windowMessages = 1024
	windowBytes    = 16 << 20
	// Mosquitto silently drops QoS 2 messages beyond 20 in flight.
	windowMessagesQoS2 = 10
)

// Feed is what a Publisher sends.
type Feed interface {
	// Next waits for the records after those it last gave.
	Next(ctx context.Context) ([]spool.Record, error)
	// Confirm reports that the broker has a record. Calls are in order.
	Confirm(record *spool.Record)
}

// Publisher sends messages in order over one connection, without waiting for each answer.
type Publisher struct {
	connection *connection
	qos        byte
	retained   bool
	room       *semaphore.Weighted
	leastCost  int64
	flights    chan flight
}

type flight struct {
	record spool.Record
	token  paho.Token
}

// NewPublisher connects. The caller must call Run.
func NewPublisher(ctx context.Context, broker Broker, retained bool) (*Publisher, error) {
	c, err := connect(ctx, broker, nil)
	if err != nil {
		return nil, err
	}
	p := &Publisher{
		connection: c, qos: byte(broker.QoS), retained: retained,
		room: semaphore.NewWeighted(windowBytes), leastCost: windowBytes / windowMessages,
		flights: make(chan flight, windowMessages),
	}
	if p.qos == 2 {
		p.leastCost = windowBytes / windowMessagesQoS2
	}
	return p, nil
}

func (p *Publisher) cost(record *spool.Record) int64 {
	return min(max(int64(len(record.Payload)), p.leastCost), windowBytes)
}

// Run sends until the connection fails or sending ends. It then waits for the
// outstanding answers as long as waiting lasts, and disconnects.
func (p *Publisher) Run(sending, waiting context.Context, feed Feed, topic func(*spool.Record) string) error {
	c := p.connection
	defer c.close()
	sending, stop := context.WithCancel(sending)
	defer stop()
	// Never joined: paho may keep a Publish blocked for 30 s after the connection has gone.
	go func() {
		defer close(p.flights)
		for sending.Err() == nil {
			records, err := feed.Next(sending)
			if err != nil {
				return
			}
			p.send(sending, records, topic)
		}
	}()
	for {
		var sent flight
		var open bool
		select {
		case sent, open = <-p.flights:
		case <-c.alive.Done():
			return context.Cause(c.alive)
		case <-waiting.Done():
		}
		if !open {
			return nil
		}
		if err := c.await(waiting, sent.token); err != nil {
			return err
		}
		feed.Confirm(&sent.record)
		p.room.Release(p.cost(&sent.record))
	}
}

func (p *Publisher) send(ctx context.Context, records []spool.Record, topic func(*spool.Record) string) {
	wire := p.connection.wire
	wire.hold(true)
	defer wire.hold(false)
	for i := range records {
		record := &records[i]
		if !p.room.TryAcquire(p.cost(record)) {
			wire.hold(false)
			if p.room.Acquire(ctx, p.cost(record)) != nil {
				return
			}
			wire.hold(true)
		}
		if ctx.Err() != nil {
			return
		}
		p.flights <- flight{*record, p.connection.client.Publish(topic(record), p.qos, p.retained, record.Payload)}
	}
}
