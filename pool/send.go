package pool

import (
	"slices"
	"time"

	"github.com/denopool/denopool/protocol"
	"github.com/denopool/denopool/supervisor"
)

const (
	// startWithin is how long a call that was written ahead may wait behind others.
	startWithin = 5 * time.Millisecond
	// announceAfter is how long a worker may have been silent before it must say that it
	// starts. If it turns out dead without having said so, its calls can go to another.
	announceAfter = 100 * time.Microsecond
	// stallLimit is how long a worker may take to pick up a run.
	stallLimit = 2 * time.Second
)

// send writes the run, or first the module that its one call needs.
func (w *worker) send() {
	r, now := &w.run, supervisor.Now()
	r.sent, r.firstID = len(r.calls), w.nextID
	w.nextID += uint32(r.sent)
	r.wakeAt, r.since = now.Add(startWithin), now
	r.started = !r.loading && now.Sub(w.heardAt) < announceAfter
	r.open = true

	frame := protocol.Frame{Kind: protocol.KindRun, ID: r.firstID, Millis: w.process.WorkerClock(r.wakeAt)}
	if !r.started {
		frame.Flags = protocol.FlagAnnounce
	}
	w.appendUnloads(r.calls)
	if r.loading {
		w.appendLoad(frame, r.calls[0])
	} else {
		w.appendCalls(frame)
	}

	size := len(w.frames)
	if w.write(w.frames, now) != nil {
		r.started = false // It cannot have had the whole frame.
		w.kill(causeCrashed, nil)
	}
	if size > maxRunBytes {
		r.since = supervisor.Now()
	}
	if w.frames = w.frames[:0]; size > maxKeptBytes {
		w.frames = nil
	}
}

func (w *worker) appendLoad(frame protocol.Frame, c *call) {
	m := c.target.module
	settle := w.pool.config.EvaluationTimeout / 2
	frame.Kind = protocol.KindLoad
	w.appendMessage(frame, protocol.Load{
		Module: m.id, Name: m.Name, Filename: m.Filename, Source: m.Source, ListFunctions: c.trial != nil,
		SettleMillis: float64(settle) / float64(time.Millisecond),
	})
}

func (w *worker) appendCalls(frame protocol.Frame) {
	var previous *target
	for _, c := range w.run.calls {
		if t := c.target; t != previous && !w.bound[t] {
			w.bound[t] = true
			w.appendMessage(protocol.Frame{Kind: protocol.KindBind, ID: t.id}, protocol.Bind{Module: t.module.id, Path: t.key.name})
		}
		previous = c.target
		w.entries = append(w.entries, protocol.Call{Function: c.target.id, Mode: c.mode, Args: c.args})
	}
	w.frames = frame.AppendRun(w.frames, w.entries)
	clear(w.entries)
	w.entries = w.entries[:0]
}

func (w *worker) appendMessage(frame protocol.Frame, message any) {
	frame.Payload, _ = protocol.Marshal(message) // Strings and numbers always encode.
	w.frames = frame.Append(w.frames)
}

// appendUnloads drops the modules that were replaced or removed, except those that the coming calls need.
func (w *worker) appendUnloads(coming []*call) {
	retirements := w.pool.retirements.Load()
	if retirements == w.retirements {
		return
	}
	allDone := true
	for m := range w.loaded {
		switch {
		case !m.retired.Load():
		case slices.ContainsFunc(coming, func(c *call) bool { return c.target.module == m }):
			allDone = false
		default:
			w.unload(m)
		}
	}
	if allDone {
		w.retirements = retirements
	}
}

// unload takes effect with the next write.
func (w *worker) unload(m *module) {
	delete(w.loaded, m)
	for t := range w.bound {
		if t.module == m {
			delete(w.bound, t)
		}
	}
	w.frames = protocol.Frame{Kind: protocol.KindUnload, ID: m.id}.Append(w.frames)
}

// tell writes one frame to a worker that is waiting for it. If it does not take it, the driver finds it dead.
func (w *worker) tell(frame protocol.Frame) {
	encoded := frame.Append(make([]byte, 0, 32+len(frame.Payload)))
	if w.write(encoded, supervisor.Now()) != nil {
		w.process.Kill()
	}
}

func (w *worker) write(frames []byte, now supervisor.Instant) error {
	const slowestBytesPerSecond = 10 << 20
	return w.process.Write(frames, now.Add(stallLimit+time.Duration(len(frames)/slowestBytesPerSecond)*time.Second))
}
