package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"
)

const (
	inFlight    = 500             // messages published and not yet answered
	quietPeriod = 3 * time.Second // after this long with no result, the rest are lost
)

// A ruleHost is a server that runs rules.
type ruleHost struct {
	label string
	open  func(l *lab, w *workload, broker string) (endpoint, error)
}

var denopoolHost = ruleHost{"denopool", func(l *lab, w *workload, broker string) (endpoint, error) {
	e, err := l.sharedServer("--broker", "tcp://"+broker)
	if err != nil {
		return e, err
	}
	return e, l.define(e, w)
}}

var ekuiperHost = ruleHost{"eKuiper", func(l *lab, w *workload, _ string) (endpoint, error) {
	// eKuiper does not wait for a promise.
	if l.ekuiper == "" || w.fn == "awaits" {
		return endpoint{}, errAbsent
	}
	e := endpoint{url: strings.TrimSuffix(l.ekuiper, "/"), pid: l.ekuiperPID}
	_, err := shared(l, "eKuiper "+w.fn, func() (bool, error) {
		// It has no console either. POST, unlike PUT, leaves a function of the user's by that name alone.
		source := "var console = { log: function () {} };\n" + w.script.source
		return true, l.create(e, "/udf/javascript", w.fn, map[string]any{"id": w.fn, "script": source})
	})
	return e, err
}}

// create posts a definition, and deletes it when the lab is cleaned up.
func (l *lab) create(e endpoint, collection, name string, definition any) error {
	err := e.request(http.MethodPost, collection, definition)
	if err == nil {
		l.onClose(func() {
			if err := e.request(http.MethodDelete, collection+"/"+name, nil); err != nil && l.ctx.Err() == nil {
				fmt.Fprintln(os.Stderr, "bench: left behind:", err)
			}
		})
	}
	return err
}

// A liveRule is a running rule that calls a workload's function, with a client at each end.
type liveRule struct {
	host                  endpoint
	topic                 string
	qos                   byte
	message               []byte
	publisher, subscriber *mqttClient
	checker               jsonChecker
}

// ruleMeter measures a new rule on the suite's server, and then deletes the rule.
func ruleMeter(host ruleHost, w *workload, qos byte, what string, u unit, measure func(*lab, *liveRule) (float64, error)) meter {
	return meter{host.label, fmt.Sprint(w.name, " QoS ", qos, " ", what), u, func(l *lab) (float64, error) {
		broker, err := l.sharedBroker()
		if err != nil {
			return 0, err
		}
		e, err := host.open(l, w, broker)
		if err != nil {
			return 0, err
		}
		l = l.scoped()
		defer l.cleanUp()
		r, err := l.startRule(e, broker, w, qos)
		if err != nil {
			return 0, err
		}
		return measure(l, r)
	}}
}

// startRule returns once the rule has given a result.
func (l *lab) startRule(e endpoint, broker string, w *workload, qos byte) (r *liveRule, err error) {
	name := "bench_" + rand.Text()[:8]
	statement, message := asRule(w, name)
	r = &liveRule{host: e, topic: name + "/in", qos: qos, message: message, checker: jsonChecker{workload: w, field: "r"}}
	stream := fmt.Sprintf(`CREATE STREAM %s () WITH (DATASOURCE="%s", FORMAT="JSON")`, name, r.topic)
	if err := l.create(e, "/streams", name, map[string]any{"sql": stream}); err != nil {
		return nil, err
	}
	sink := map[string]any{"server": "tcp://" + broker, "topic": name + "/out", "sendSingle": true, "qos": qos}
	rule := map[string]any{"id": name, "sql": statement, "actions": []any{map[string]any{"mqtt": sink}}}
	if w.throws != "" {
		rule["options"] = map[string]any{"sendError": true}
	}
	if err := l.create(e, "/rules", name, rule); err != nil {
		return nil, err
	}
	return r, r.connect(l, broker, name)
}

// connect opens both ends, and returns once a result has come.
func (r *liveRule) connect(l *lab, broker, name string) (err error) {
	if r.publisher, err = l.dialMQTT(broker, name+"_in"); err != nil {
		return err
	}
	go r.publisher.ignoreAcks()
	if r.subscriber, err = l.dialMQTT(broker, name+"_out"); err != nil {
		return err
	}
	// At QoS 0 there is nothing to acknowledge.
	if err := r.subscriber.subscribe(name+"/out", 0); err != nil {
		return err
	}
	// What is published before the rule has subscribed goes nowhere.
	if err := l.await(func() error { return errors.Join(r.publish(1), r.result(20*time.Millisecond)) }); err != nil {
		return err
	}
	_, err = r.drain(inFlight, 50*time.Millisecond)
	return err
}

func (r *liveRule) publish(messages int) error {
	for range messages {
		r.publisher.publish(r.topic, r.qos, r.message)
	}
	return r.publisher.w.Flush()
}

func (r *liveRule) result(wait time.Duration) error {
	return r.checker.check(r.subscriber.message(wait))
}

// drain counts results, up to a limit, until none has come for the wait.
func (r *liveRule) drain(limit int, wait time.Duration) (int, error) {
	for count := range limit {
		if err := r.result(wait); errors.Is(err, os.ErrDeadlineExceeded) {
			return count, nil
		} else if err != nil {
			return count, err
		}
	}
	return limit, nil
}

// steady keeps inFlight messages on their way, and gives the rate of results and how many there were.
func (r *liveRule) steady(l *lab) (rate float64, results int, err error) {
	l.span = max(l.span, 500*time.Millisecond) // results come in bursts
	rate, err = l.rate(1, func(int) (step, error) {
		return func() (int, error) {
			count := 0
			for ; count == 0 || r.subscriber.r.Buffered() > 0; count++ {
				if err := r.result(quietPeriod); err != nil {
					return 0, err
				}
			}
			results += count
			return count, r.publish(count)
		}, r.publish(inFlight)
	})
	return rate, results, err
}

func ruleRate(host ruleHost, w *workload, qos byte) meter {
	return ruleMeter(host, w, qos, "rate", perSecond, func(l *lab, r *liveRule) (float64, error) {
		rate, _, err := r.steady(l)
		return rate, err
	})
}
