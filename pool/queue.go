package pool

import (
	"sync/atomic"
	"time"
)

// quickCost is the longest that a function may lately have taken for its calls to be written ahead.
const quickCost = time.Millisecond

type targetKey struct{ name, network string }

// target is one function of one version of a module, under one network.
type target struct {
	id      uint32
	key     targetKey
	module  *module
	network Network
	lane    *lane
	queue   *queue
	nanos   atomic.Int64
}

// cost is how long a call has lately taken, or 0 until one has run.
func (t *target) cost() time.Duration { return time.Duration(t.nanos.Load()) }

// quick holds until a function proves slow, so that first calls do not grow the pool.
func (t *target) quick() bool { return t.cost() < quickCost }

// learn moves the cost towards a new sample. One slow call among quick ones counts for little.
func (t *target) learn(sample time.Duration) {
	sample = min(max(sample, time.Microsecond), 3*quickCost)
	cost := t.cost()
	switch change := (sample - cost) / 4; {
	case cost == 0:
		t.nanos.Store(int64(min(sample, quickCost-1))) // A first call also compiles.
	case change.Abs() > cost/8: // Smaller ones are not worth a write that every core must see.
		t.nanos.Store(int64(cost + change))
	}
}

// queue holds waiting calls in order. While it has any, it is in one of its lane's rotations.
type queue struct {
	first, last *call
	length      int

	lane           *lane
	rotation       *rotation
	previous, next *queue
}

type position bool

const (
	atBack  position = false
	atFront position = true
)

func (q *queue) insert(c *call, at position) {
	if at == atFront {
		c.previous, c.next = nil, q.first
	} else {
		c.previous, c.next = q.last, nil
	}
	if c.previous != nil {
		c.previous.next = c
	} else {
		q.first = c
	}
	if c.next != nil {
		c.next.previous = c
	} else {
		q.last = c
	}
	c.queue = q
	q.length++
}

func (q *queue) remove(c *call) {
	if c.previous != nil {
		c.previous.next = c.next
	} else {
		q.first = c.next
	}
	if c.next != nil {
		c.next.previous = c.previous
	} else {
		q.last = c.previous
	}
	c.queue, c.previous, c.next = nil, nil, nil
	q.length--
}

// rotation is a ring of queues that take turns.
type rotation struct {
	current *queue
	calls   int
}

// join puts q last in turn.
func (r *rotation) join(q *queue) {
	if r.current == nil {
		r.current, q.previous, q.next = q, q, q
	} else {
		q.previous, q.next = r.current.previous, r.current
		q.previous.next, q.next.previous = q, q
	}
	q.rotation = r
	r.calls += q.length
}

func (r *rotation) leave(q *queue) {
	q.previous.next, q.next.previous = q.next, q.previous
	if q.next == q {
		r.current = nil
	} else if r.current == q {
		r.current = q.next
	}
	q.rotation, q.previous, q.next = nil, nil, nil
	r.calls -= q.length
}
