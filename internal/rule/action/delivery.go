package action

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/denopool/denopool/internal/rule/meter"
	"github.com/denopool/denopool/internal/rule/spool"
)

const recordsPerRead = 512

// Delivery sends the messages in an action's outbox, in order and at least once.
type Delivery struct {
	Outbox *spool.Spool
	// Confirmed is the last record that the destination has taken.
	Confirmed *atomic.Uint64
	// Nothing new is sent once Sending ends. Answers are awaited until Waiting does.
	Sending, Waiting context.Context
	// Node is set where other nodes may run the same action at the same time.
	Node string

	Stage *meter.Stage
	Link  *meter.Link
	Log   hclog.Logger
}

// Deliver runs until d.Sending ends. After a failure it starts again behind the last confirmed message.
func (a *Action) Deliver(d *Delivery) {
	d.Link.Keep(d.Sending, func() error {
		sending, fail := context.WithCancelCause(d.Sending)
		defer fail(nil)
		attempt := *d
		attempt.Sending = sending
		err := a.sink.deliver(&attempt, &feed{delivery: d, fail: fail, page: spool.Page{Next: d.Confirmed.Load() + 1}})
		if sending.Err() != nil {
			return context.Cause(sending)
		}
		return err
	})
}

// feed reads the outbox for one attempt at delivery.
type feed struct {
	delivery *Delivery
	fail     context.CancelCauseFunc
	page     spool.Page
	// unconfirmed is set when the destination gives no answer, as at QoS 0.
	unconfirmed bool
}

// Next implements mqtt.Feed.
func (f *feed) Next(ctx context.Context) ([]spool.Record, error) {
	for {
		if err := f.delivery.Outbox.Read(&f.page, recordsPerRead); err != nil {
			f.fail(err)
			return nil, err
		}
		if f.page.More == nil {
			f.delivery.Stage.Took(f.page.Records[0].Time, 1)
			return f.page.Records, nil
		}
		select {
		case <-f.page.More:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Confirm implements mqtt.Feed.
func (f *feed) Confirm(seq uint64) {
	f.delivery.Confirmed.Store(seq)
	f.delivery.Stage.Out.Add(1)
	if f.unconfirmed {
		f.delivery.Stage.Unconfirmed.Add(1)
	}
}

// rejection is a destination's last word on one message: sending it again cannot help.
type rejection struct{ error }

// each sends one record at a time.
func (f *feed) each(ctx context.Context, send func(*spool.Record) error) error {
	for {
		records, err := f.Next(ctx)
		if err != nil {
			return err
		}
		for i := range records {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			err := send(&records[i])
			if _, final := errors.AsType[rejection](err); final {
				f.delivery.Stage.Fail(err)
				f.delivery.Confirmed.Store(records[i].Seq)
			} else if err != nil {
				return err
			} else {
				f.Confirm(records[i].Seq)
			}
		}
	}
}
