//go:build !linux

package supervisor

import "time"

// memoryGauge does nothing outside Linux, where V8's heap limit is the only one.
type memoryGauge struct{}

func (memoryGauge) limit(int, int64) error { return nil }

func (memoryGauge) close() {}

// MemoryUsed returns how much of its memory limit the process has taken, which only Linux tells.
func (p *Process) MemoryUsed() int64 { return 0 }

// Usage returns the process's memory and CPU time, which only Linux tells.
func (p *Process) Usage() (memory int64, cpu time.Duration) { return 0, 0 }
