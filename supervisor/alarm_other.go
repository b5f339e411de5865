//go:build unix && !linux

package supervisor

import "time"

// Only Linux has a timer that is fine enough for a doze.
type alarm struct{}

func newAlarm() *alarm             { return nil }
func (*alarm) sleep(time.Duration) {}
func (*alarm) close()              {}
