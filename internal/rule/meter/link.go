package meter

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// The longest pause is short because a broker holds only so much for an absent client.
const (
	firstPause   = 25 * time.Millisecond
	longestPause = time.Second
)

// The values of eKuiper's connection_status.
const (
	down       = -1
	connecting = 0
	up         = 1
)

// Link is something a rule depends on that can go down and come back: a broker,
// an endpoint, a worker or the disk. It is safe for concurrent use.
type Link struct {
	name  string
	log   hclog.Logger
	tried chan struct{}

	mu                    sync.Mutex
	state                 int
	cause                 string
	upAt, downAt, triedAt int64
}

// NewLink returns a link that logs its changes.
func NewLink(name string, log hclog.Logger) *Link {
	return &Link{name: name, log: log, tried: make(chan struct{})}
}

// Keep calls use until it returns nil or ctx ends, and pauses after each failure.
func (l *Link) Keep(ctx context.Context, use func() error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		start := time.Now()
		l.mu.Lock()
		l.triedAt = start.UnixMilli()
		l.mu.Unlock()
		err := use()
		if err == nil || ctx.Err() != nil {
			return
		}
		l.Down(err)
		if time.Since(start) > longestPause {
			pause = firstPause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// Up records that the link works.
func (l *Link) Up() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state == down {
		l.log.Info(l.name + " is back")
	}
	if l.state != up {
		l.upAt = time.Now().UnixMilli()
		l.become(up)
	}
}

// Down records why the link does not work.
func (l *Link) Down(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state != down {
		l.log.Warn(l.name+" is down, retrying", "error", cause.Error())
		l.downAt = time.Now().UnixMilli()
		l.become(down)
	}
	l.cause = cause.Error()
}

func (l *Link) become(state int) {
	if l.state == connecting {
		close(l.tried)
	}
	l.state = state
}

// Tried is closed once the first attempt has succeeded or failed.
func (l *Link) Tried() <-chan struct{} { return l.tried }

// IsUp reports whether the link works.
func (l *Link) IsUp() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state == up
}

// Problem says why the link is down, and is empty otherwise.
func (l *Link) Problem() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state != down {
		return ""
	}
	return l.name + " is down: " + l.cause
}

// Report adds the link's fields to a status reply.
func (l *Link) Report(fields map[string]any, prefix string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fields[prefix+"connection_status"] = l.state
	fields[prefix+"connection_last_connected_time"] = l.upAt
	fields[prefix+"connection_last_disconnected_time"] = l.downAt
	fields[prefix+"connection_last_disconnected_message"] = l.cause
	fields[prefix+"connection_last_try_time"] = l.triedAt
}
