// Package meter keeps the counters, last errors and connection states of a
// rule's stages, under the names of eKuiper's status reply.
package meter

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"
)

const (
	// A rule that fails on every row must not flood the log.
	loggedErrorsPerSecond = 10
	loggedErrorsBurst     = 100
	maxErrorBytes         = 2048
)

// Stage counts the work of a source, a statement or an action. It is safe for concurrent use.
type Stage struct {
	In, Out, Errors atomic.Uint64
	// Unconfirmed counts the messages that crossed at QoS 0, for which nothing is promised.
	Unconfirmed atomic.Uint64
	// Waiting is how many messages are spooled for this stage.
	Waiting atomic.Int64

	log             hclog.Logger
	latency, usedAt atomic.Int64

	mu          sync.Mutex
	limiter     *rate.Limiter
	unlogged    int
	lastError   string
	lastErrorAt int64
}

// NewStage returns a stage that logs its errors.
func NewStage(log hclog.Logger) *Stage {
	return &Stage{log: log, limiter: rate.NewLimiter(loggedErrorsPerSecond, loggedErrorsBurst)}
}

// Took records that count messages were handled since start.
func (s *Stage) Took(start time.Time, count int) {
	now := time.Now()
	s.usedAt.Store(now.UnixMilli())
	s.latency.Store(now.Sub(start).Microseconds() / int64(max(count, 1)))
}

// Fail counts and logs an error that cost one message, row or window.
func (s *Stage) Fail(err error) {
	s.Errors.Add(1)
	text := err.Error()
	if len(text) > maxErrorBytes {
		text = strings.ToValidUTF8(text[:maxErrorBytes], "") + "..."
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastError, s.lastErrorAt = text, time.Now().UnixMilli()
	switch {
	case !s.limiter.Allow():
		s.unlogged++
	case s.unlogged > 0:
		s.log.Warn("runtime error", "error", text, "not_logged", s.unlogged)
		s.unlogged = 0
	default:
		s.log.Warn("runtime error", "error", text)
	}
}

// Report adds the stage's fields to a status reply.
func (s *Stage) Report(fields map[string]any, prefix string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fields[prefix+"records_in_total"] = s.In.Load()
	fields[prefix+"records_out_total"] = s.Out.Load()
	fields[prefix+"messages_processed_total"] = s.In.Load()
	fields[prefix+"process_latency_us"] = s.latency.Load()
	fields[prefix+"buffer_length"] = s.Waiting.Load()
	fields[prefix+"last_invocation"] = s.usedAt.Load()
	fields[prefix+"exceptions_total"] = s.Errors.Load()
	fields[prefix+"last_exception"] = s.lastError
	fields[prefix+"last_exception_time"] = s.lastErrorAt
}
