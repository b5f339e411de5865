package pool

import (
	"errors"
	"fmt"
	"time"

	"github.com/denopool/denopool/protocol"
	"github.com/denopool/denopool/protocol/value"
	"github.com/denopool/denopool/supervisor"
)

// controlLimits bounds what a worker reports besides values.
var controlLimits = value.Limits{MaxBytes: 4 << 20}

const (
	// maxTriedModules is how many modules a worker keeps that it loaded only to try them.
	maxTriedModules = 64
	// memoryPerModule is over twice what a module's realm takes, so that realms never fill a worker.
	memoryPerModule = 640 << 10
)

// callState is what the driver knows of the call that is running.
type callState struct {
	consoleBytes int
	memoryUsed   int64 // when the driver last took stock
	stray        []byte
	conversing   bool // the worker and the host are taking quick turns
	streaming    bool
	credit       int // items that the stream may yet send
	host         *hostSession
	asked        hostCall // if its session is set, it is yet to be made
}

// end resets the state, and returns the call's error in the light of it.
func (s *callState) end(err *RuntimeError) *RuntimeError {
	if s.host != nil {
		err = s.host.end(err)
	}
	*s = callState{}
	return err
}

// handle acts on one frame. It returns stepDone unless the frame needs more of the driver.
func (w *worker) handle(frame protocol.Frame) step {
	next, err := w.interpret(frame)
	if err != nil {
		w.distrust(err)
		return stepDone
	}
	return next
}

func (w *worker) interpret(frame protocol.Frame) (step, error) {
	r := &w.run
	c := r.calls[r.next]
	if frame.Kind == protocol.KindStray {
		w.keepStray(c, frame.Payload)
		return stepDone, nil
	}
	if w.isOwedSkip(frame) {
		return stepDone, nil
	}
	if frame.ID != r.firstID+uint32(r.next) {
		return stepDone, fmt.Errorf("%w: a frame for another call", protocol.ErrViolation)
	}
	w.flushStray(c)

	switch kind := frame.Kind; {
	case kind == protocol.KindResult:
		return stepDone, w.takeResult(c, frame)
	case kind == protocol.KindStarted && !r.started:
		w.process.SyncClock(frame.Millis)
		r.started, r.since = true, supervisor.Now()
	case kind == protocol.KindSkipped && r.next > 0 && !r.current.streaming:
		w.process.SyncClock(frame.Millis)
		r.open = false
	case kind == protocol.KindConsole:
		return stepDone, w.takeConsole(c, frame)
	case kind == protocol.KindUncaught:
		w.takeUncaught(frame)
	case kind == protocol.KindHostCall:
		w.noteRequest()
		return stepAsked, w.noteHostCall(c, frame)
	case kind == protocol.KindCacheGet || kind == protocol.KindCacheSet || kind == protocol.KindCacheDelete:
		w.noteRequest()
		return stepDone, w.useCache(frame)
	case kind == protocol.KindOpened && c.mode&protocol.ModeStream != 0 && !r.loading && !r.current.streaming:
		return stepOpened, nil
	case kind == protocol.KindItem && r.current.streaming:
		r.item = frame
		r.current.credit--
		return stepItem, nil
	default:
		return stepDone, fmt.Errorf("%w: an unexpected frame of kind %d", protocol.ErrViolation, kind)
	}
	return stepDone, nil
}

func (w *worker) isOwedSkip(frame protocol.Frame) bool {
	owed := w.owesSkip && frame.Kind == protocol.KindSkipped
	w.owesSkip = false
	return owed
}

func (w *worker) takeResult(c *call, frame protocol.Frame) error {
	r := &w.run
	var err *RuntimeError
	if frame.Flags&protocol.FlagFailed != 0 {
		var failure protocol.Failure
		if bad := value.Decode(frame.Payload, &failure, controlLimits); bad != nil {
			failure = protocol.Failure{Message: "the script threw something that cannot cross: " + bad.Error()}
		}
		if err = fromFailure(&failure); err.Kind == KindValue {
			if cause := value.CheckArgs(c.args, w.pool.limits); cause != nil {
				err = wrap(KindValue, cause)
			}
		}
	}
	spent := frame.Flags&protocol.FlagSpent != 0
	if spent && r.doom == "" {
		r.doom = spentCause(c, err)
	}
	if spent && r.loading && err == nil {
		err = failf(KindLoad, "the top level left work running that cannot be cancelled, such as an open MessagePort")
	}
	if err != nil && err.Kind == KindMemory {
		err.Message = outOfMemory(w.pool.config.MemoryLimit).Message + " (" + err.Message + ")"
	}
	if r.loading && err == nil {
		if w.noteLoaded(c); c.trial == nil {
			w.goOnAfterLoad(c)
			return nil
		}
	}
	if err == nil {
		c.result = append(c.result[:0], frame.Payload...)
	}
	w.conclude(err, durationOf(frame.Millis))
	r.open = r.open && !spent
	return nil
}

// durationOf converts a worker's milliseconds, which may be anything. Only a positive number gives more than 0.
func durationOf(millis float64) time.Duration {
	if millis > 0 { // and so not NaN
		return max(1, time.Duration(min(millis, 1e12)*float64(time.Millisecond)))
	}
	return 0
}

func spentCause(c *call, err *RuntimeError) string {
	switch {
	case errors.Is(err.asError(), ErrMemory):
		return causeMemory
	case err != nil && c.mode&protocol.ModeStrict != 0:
		return causeError
	}
	return causeLeftovers
}

func (w *worker) noteLoaded(c *call) {
	m := c.target.module
	w.loaded[m] = true
	w.memory.afterLoad(w.process.MemoryUsed())
	switch {
	case w.lane.key.reservation != nil:
	case c.trial != nil && len(w.loaded) > maxTriedModules:
		w.unload(m)
	case int64(len(w.loaded))*memoryPerModule > w.pool.config.MemoryLimit:
		// Any other goes. Dropping the oldest would miss every time when modules are called in turn.
		for other := range w.loaded {
			if other != m {
				w.unload(other)
				return
			}
		}
	}
}

// goOnAfterLoad sends the call that was waiting for its module.
func (w *worker) goOnAfterLoad(c *call) {
	r := &w.run
	switch err := r.current.end(nil); {
	case err != nil:
		w.conclude(err, 0)
	case r.verdict != nil:
		w.conclude(r.verdict, 0)
	case r.doom != "" || c.ctx.Err() != nil:
		r.open = false // The call goes back to its queue.
	default:
		r.loading = false
		w.heardAt = supervisor.Now()
		w.send()
	}
}
