package pool

import (
	"time"

	"github.com/denopool/denopool/supervisor"
)

// janitor does what depends on time alone.
func (p *Pool) janitor() {
	ticker := time.NewTicker(spareAfter)
	defer ticker.Stop()
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-ticker.C:
		}
		p.mu.Lock()
		p.shrink(supervisor.Now())
		p.dispatchAll()
		p.keepWarm()
		p.mu.Unlock()
		p.cache.sweep()
	}
}

func (p *Pool) shrink(now supervisor.Instant) {
	for _, w := range p.workers {
		if w.checkout != nil || w.lane.key.reservation != nil {
			continue
		}
		unneeded := p.slots > p.config.MinSize && now.Sub(w.idleSince) > p.config.IdleTimeout
		if unneeded || p.overShare(w.lane) {
			p.dismiss(w, causeIdle)
		}
	}
	for _, l := range p.lanes {
		if l.key.reservation == nil && l.slots() == 0 && !l.hasCalls() {
			p.closeLane(l, errClosed)
		}
	}
}
