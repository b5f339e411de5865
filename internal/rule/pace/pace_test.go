package pace

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// pauses simulates a second of traffic, with at most outstanding messages sent during a pause.
func pauses(gap time.Duration, outstanding int) (count int) {
	var p Pacer
	start, messages := time.Now(), 1
	for now := start; now.Sub(start) < time.Second; {
		if p.CaughtUp(messages, now) {
			count++
			now, messages = now.Add(Pause), min(int(Pause/gap), outstanding)
		} else {
			now, messages = now.Add(gap), 1
		}
	}
	return count
}

func TestOnlyFastOpenTrafficIsPaused(t *testing.T) {
	assert.Zero(t, pauses(time.Millisecond, 500))
	assert.Greater(t, pauses(20*time.Microsecond, 500), 990)
	assert.LessOrEqual(t, pauses(20*time.Microsecond, 4), 50)
}
