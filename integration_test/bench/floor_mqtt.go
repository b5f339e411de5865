package main

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"time"
)

// mqttRelay measures the broker alone: a client answers each message at QoS 1 with a result made beforehand.
func mqttRelay(w *workload) meter {
	return meter{"bare relay", w.name, perSecond, func(l *lab) (float64, error) {
		broker, err := l.sharedBroker()
		if err != nil {
			return 0, err
		}
		l = l.scoped()
		defer l.cleanUp()
		name := "bench_" + rand.Text()[:8]
		source, sourceErr := l.dialMQTT(broker, name+"_source")
		action, actionErr := l.dialMQTT(broker, name+"_action")
		if err := errors.Join(sourceErr, actionErr); err != nil {
			return 0, err
		}
		if err := source.subscribe(name+"/in", 1); err != nil {
			return 0, err
		}
		result := must(json.Marshal(map[string]any{"r": w.want}))
		if w.throws != "" {
			result = []byte(w.throws)
		}
		go action.ignoreAcks()
		go relay(source, action, name+"/out", result)

		_, message := asRule(w, name)
		r := &liveRule{topic: name + "/in", qos: 1, message: message, checker: jsonChecker{workload: w, field: "r"}}
		if err := r.connect(l, broker, name); err != nil {
			return 0, err
		}
		rate, _, err := r.steady(l)
		return rate, err
	}}
}

// relay returns when a connection is closed.
func relay(source, action *mqttClient, topic string, result []byte) {
	for {
		body, err := source.receive(time.Hour)
		if err != nil {
			return
		}
		source.send(mqttPuback, body[2+binary.BigEndian.Uint16(body):][:2])
		action.publish(topic, 1, result)
		if source.r.Buffered() == 0 && errors.Join(source.w.Flush(), action.w.Flush()) != nil {
			return
		}
	}
}
