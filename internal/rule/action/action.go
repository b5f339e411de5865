// Package action shapes a rule's results into messages, and delivers them: the
// mqtt, rest, log and nop actions.
package action

import (
	"encoding/json"
	"errors"

	"github.com/denopool/denopool/internal/rule/mqtt"
	"github.com/denopool/denopool/internal/rule/settings"
	"github.com/denopool/denopool/internal/rule/spool"
)

// unsupported lists the settings that eKuiper has for every action and we lack.
var unsupported = []string{
	"compression", "encryption", "schemaId", "tableDataField",
	"resendAlterQueue", "resendDestination", "resendIndicatorField",
}

// Action is one checked entry of a rule's actions. It is immutable.
type Action struct {
	Kind string

	shape shape
	sink  sink
}

// sink is what differs between the kinds of action.
type sink interface {
	// check validates the settings and prepares them for use.
	check() error
	// routed reports that where a message goes depends on its rows.
	routed() bool
	// route says where a message with these rows goes. It is spooled with the message.
	route(rows any) (string, error)
	// deliver sends until the delivery ends or the destination fails.
	deliver(d *Delivery, feed *feed) error
}

// Parse reads an action's settings; each layer overrides the ones before.
func Parse(kind string, layers ...json.RawMessage) (*Action, error) {
	a, err := decode(kind, layers)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(a.shape.check(), a.sink.check()); err != nil {
		return nil, err
	}
	if a.shape.batched() && a.sink.routed() {
		return nil, errors.New("batchSize and lingerInterval are not supported with a template in the topic, url or headers")
	}
	return a, nil
}

// CheckLayer is Parse for named settings, which an action may yet complete.
func CheckLayer(kind string, layer json.RawMessage) error {
	_, err := decode(kind, []json.RawMessage{layer})
	return err
}

func decode(kind string, layers []json.RawMessage) (*Action, error) {
	a := &Action{Kind: kind}
	var lacking []string
	switch kind {
	case "mqtt":
		a.sink, lacking = &mqttSink{}, mqtt.Unsupported
	case "rest":
		a.sink, lacking = newRESTSink(), restUnsupported
	case "log":
		a.sink = &logSink{Log: true}
	case "nop":
		a.sink = &logSink{}
	default:
		return nil, errors.New("this kind of action is not supported: use mqtt, rest, log or nop")
	}
	for _, layer := range layers {
		if err := settings.Decode(layer, &a.shape, unsupported...); err != nil {
			return nil, err
		}
		if err := settings.Decode(layer, a.sink, lacking...); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// logSink is the log action, and with Log off the nop action.
type logSink struct {
	Log bool `json:"log"`
}

func (*logSink) check() error              { return nil }
func (*logSink) routed() bool              { return false }
func (*logSink) route(any) (string, error) { return "", nil }

func (s *logSink) deliver(d *Delivery, feed *feed) error {
	d.Link.Up()
	return feed.each(d.Sending, func(record *spool.Record) error {
		if s.Log {
			d.Log.Info("result", "payload", string(record.Payload))
		}
		return nil
	})
}
