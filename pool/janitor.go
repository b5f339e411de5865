package pool

import (
	"time"

	"github.com/denopool/denopool/supervisor"
)

const demandHalfLife = 5 * time.Second

// janitor does what depends on time alone.
func (p *Pool) janitor() {
	ticker := time.NewTicker(spareAfter)
	defer ticker.Stop()
	for tick := 1; ; tick++ {
		select {
		case <-p.ctx.Done():
			return
		case <-ticker.C:
		}
		p.mu.Lock()
		if tick%int(demandHalfLife/spareAfter) == 0 {
			for _, t := range p.tenants {
				t.demand /= 2
			}
		}
		p.shrink(supervisor.Now())
		p.dispatchAll()
		p.keepWarm()
		p.mu.Unlock()
		p.cache.sweep()
	}
}

func (p *Pool) shrink(now supervisor.Instant) {
	idleTimeout := p.config.IdleTimeout
	if p.warmSize() < p.config.MinSize {
		idleTimeout = min(idleTimeout, 500*time.Millisecond) // They have only tried modules.
	}
	for _, w := range p.workers {
		if w.checkout != nil || w.lane.key.reservation != nil {
			continue
		}
		unneeded := p.slots > p.warmSize() && now.Sub(w.idleSince) > idleTimeout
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
