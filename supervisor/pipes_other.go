//go:build unix && !linux

package supervisor

import (
	"syscall"
	"time"
)

var readNow, writeNow = syscall.Read, syscall.Write

// Only Linux has a timer that is fine enough for a doze.
type alarm struct{}

func newAlarm() *alarm             { return nil }
func (*alarm) sleep(time.Duration) {}
func (*alarm) close()              {}
