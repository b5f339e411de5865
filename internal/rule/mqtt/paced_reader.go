package mqtt

import (
	"net"
	"time"

	"github.com/denopool/denopool/internal/rule/pace"
)

// pacedReader reads a connection, letting a fast trickle of packets gather first.
type pacedReader struct {
	conn  net.Conn
	pacer pace.Pacer
	// unhurried counts the packets since the last read whose answers the broker is not waiting for.
	unhurried int
	// caughtUp is set when the last read took all there was.
	caughtUp bool
}

func (r *pacedReader) Read(p []byte) (int, error) {
	now := time.Now()
	if r.caughtUp {
		if r.pacer.CaughtUp(r.unhurried, now) {
			doze(r.conn, pace.Pause)
		}
		r.unhurried = 0
	}
	// A live broker answers our pings well within this.
	_ = r.conn.SetReadDeadline(now.Add(keepAlive))
	n, err := r.conn.Read(p)
	r.caughtUp = n < len(p)
	return n, err
}
