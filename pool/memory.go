package pool

import (
	"time"

	"github.com/denopool/denopool/protocol"
	"github.com/denopool/denopool/supervisor"
)

const (
	// memoryCheckInterval keeps the cost of checking near a hundredth of a quick call's.
	memoryCheckInterval = 200 * time.Microsecond
	collectTimeout      = 10 * time.Second
)

// memoryWatch follows a worker's memory from run to run, so that a leak ends
// the worker between calls and not during one.
type memoryWatch struct {
	checkedAt supervisor.Instant
	used      int64
	growth    int64 // per call, up to the last check
	calls     int   // since then
	allowance int   // calls that may run before the next check
}

// afterLoad keeps what a module holds from looking like a leak.
func (m *memoryWatch) afterLoad(used int64) { m.used, m.allowance = used, 1 }

// checkMemory returns why the worker must end, or "".
func (w *worker) checkMemory() string {
	m, limit := &w.memory, w.pool.config.MemoryLimit
	if !w.run.loading && m.calls < m.allowance && w.heardAt.Sub(m.checkedAt) < memoryCheckInterval {
		return ""
	}
	var used, growth int64
	// One rise may be a cache filling. A leak shows twice running.
	afterNextCall := func() int64 {
		used = w.process.MemoryUsed()
		growth = max(0, used-m.used) / int64(max(1, m.calls))
		return used + min(growth, m.growth)
	}
	if afterNextCall() > limit*3/4 {
		if !w.collect() {
			return causeCrashed
		}
		if afterNextCall() > limit*2/3 {
			return causeNearMemory
		}
	}
	affordable := (limit*3/4 - used) / (2*growth + 1)
	*m = memoryWatch{
		checkedAt: w.heardAt, used: used, growth: growth,
		allowance: int(max(1, min(affordable, 2*int64(m.allowance), maxRunCalls))),
	}
	return ""
}

// collect has the worker drop its garbage, and reports whether it did.
func (w *worker) collect() bool {
	deadline := supervisor.Now().Add(collectTimeout)
	w.appendUnloads(nil)
	err := w.process.Write(protocol.Frame{Kind: protocol.KindCollect}.Append(w.frames), deadline)
	w.frames = w.frames[:0]
	for err == nil {
		var frame protocol.Frame
		frame, err = w.process.Read(deadline, supervisor.Patience{})
		if err == nil && frame.Kind != protocol.KindStray && !w.isOwedSkip(frame) {
			return frame.Kind == protocol.KindResult
		}
	}
	return false
}
