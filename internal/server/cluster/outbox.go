package cluster

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// linger is the longest that a reply waits for others. On an idle node, Go's timers round it up to a millisecond.
const linger = 250 * time.Microsecond

// outbox sends replies in groups. Workers finish calls one by one, and a packet
// for each would cost this node, NATS and the caller more than the call did.
// Only its own goroutine touches the connection, whose lock a stalled write holds.
type outbox struct {
	maxPayload atomic.Int64
	due        *time.Timer
	now        chan struct{}
	done       chan struct{} // closed when the last reply after close is sent

	mu       sync.Mutex
	expected int
	held     []nats.Msg
	closed   bool
}

func newOutbox(conn *nats.Conn) *outbox {
	o := &outbox{due: time.NewTimer(linger), now: make(chan struct{}, 1), done: make(chan struct{})}
	o.maxPayload.Store(conn.MaxPayload())
	go o.run(conn)
	return o
}

// expect announces a reply, which send must then be given.
func (o *outbox) expect() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.expected++
}

// send never blocks. It holds a reply back only while more are expected than are held.
func (o *outbox) send(reply nats.Msg) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.expected--
	o.held = append(o.held, reply)
	if len(o.held) >= o.expected {
		o.wake()
	} else if len(o.held) == 1 {
		o.due.Reset(linger)
	}
}

// close says that no more replies will be announced.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.wake()
}

func (o *outbox) wake() {
	select {
	case o.now <- struct{}{}:
	default:
	}
}

func (o *outbox) run(conn *nats.Conn) {
	defer close(o.done)
	var group []nats.Msg
	for last := false; !last; {
		select {
		case <-o.now:
		case <-o.due.C:
		}
		o.mu.Lock()
		o.due.Stop()
		group, o.held = o.held, group[:0]
		last = o.closed && o.expected == 0
		o.mu.Unlock()

		for i := range group {
			// This fails only with no reply subject or no connection, and so nobody to tell.
			_ = conn.PublishMsg(&group[i])
		}
		clear(group)
		o.maxPayload.Store(conn.MaxPayload())
	}
}
