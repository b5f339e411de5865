package action

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"text/template"

	"github.com/denopool/denopool/internal/rule/mqtt"
	"github.com/denopool/denopool/internal/rule/spool"
)

// mqttSink is the mqtt action.
type mqttSink struct {
	mqtt.Broker
	Topic    string `json:"topic"`
	Retained bool   `json:"retained"`

	topic *template.Template
}

func (s *mqttSink) check() (err error) {
	s.topic, err = parseRoute("topic", s.Topic)
	return errors.Join(err, s.Check(), mqtt.CheckTopic(s.Topic))
}

func (s *mqttSink) routed() bool { return s.topic != nil }

func (s *mqttSink) route(rows any) (string, error) {
	topic, err := expand(s.topic, rows)
	if err != nil {
		return "", err
	}
	if strings.HasPrefix(topic, "$") && !strings.HasPrefix(s.Topic, "$") {
		return "", fmt.Errorf("topic %.200q: a row may not choose one of the broker's own $ topics", topic)
	}
	return topic, mqtt.CheckTopic(topic)
}

func (s *mqttSink) deliver(d *Delivery, feed *feed) error {
	broker := s.Broker
	if broker.ClientID == "" {
		broker.ClientID = mqtt.ClientID("", rand.Text())
	} else if d.Node != "" {
		broker.ClientID = mqtt.ClientID(broker.ClientID, d.Node)
	}
	publisher, err := mqtt.NewPublisher(d.Sending, broker, s.Retained)
	if err != nil {
		return err
	}
	d.Link.Up()
	feed.unconfirmed = s.QoS == 0
	return publisher.Run(d.Sending, d.Waiting, feed, func(record *spool.Record) string {
		if s.routed() && record.Topic != "" {
			return record.Topic
		}
		return s.Topic
	})
}
