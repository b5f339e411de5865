package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Fields of /proc/PID/statm, in pages.
const (
	statmResident = 1
	statmShared   = 2
	statmData     = 5
)

// memoryGauge measures writable private mappings, which is what RLIMIT_DATA
// bounds: the heap, array buffers and WebAssembly memory alike.
type memoryGauge struct {
	statm    *os.File
	baseline int64
}

// limit allows the process budget bytes more than it has now.
func (g *memoryGauge) limit(pid int, budget int64) (err error) {
	if g.statm, err = os.Open(fmt.Sprintf("/proc/%d/statm", pid)); err != nil {
		return fmt.Errorf("limit its memory: %w", err)
	}
	if g.baseline = g.read()[statmData]; g.baseline == 0 {
		return errors.New("it ended as soon as it had started")
	}
	most := uint64(g.baseline + budget)
	if err := unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: most, Max: most}, nil); err != nil {
		return fmt.Errorf("limit its memory: %w", err)
	}
	return unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil)
}

// read returns the fields in bytes, or zeros once the process has gone.
func (g *memoryGauge) read() (fields [statmData + 1]int64) {
	var text [128]byte
	n, err := unix.Pread(int(g.statm.Fd()), text[:], 0)
	if err != nil {
		return fields
	}
	rest := text[:n]
	for i := range fields {
		var digits []byte
		digits, rest, _ = bytes.Cut(rest, []byte(" "))
		pages, _ := strconv.ParseInt(string(digits), 10, 64)
		fields[i] = pages * int64(os.Getpagesize())
	}
	return fields
}

func (g *memoryGauge) close() { _ = g.statm.Close() }

// MemoryUsed returns how much of its memory limit the process has taken. It belongs to the reader.
func (p *Process) MemoryUsed() int64 { return max(0, p.memory.read()[statmData]-p.memory.baseline) }

// Usage returns the process's private resident memory and the CPU time it has used.
func (p *Process) Usage() (memory int64, cpu time.Duration) {
	gauge := memoryGauge{}
	gauge.statm, _ = os.Open(fmt.Sprintf("/proc/%d/statm", p.PID))
	defer gauge.close()
	fields := gauge.read()

	// The id of another process's CPU clock, as clock_getcpuclockid(3) makes it.
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^p.PID<<3|2), &used)
	return fields[statmResident] - fields[statmShared], time.Duration(used.Nano())
}
