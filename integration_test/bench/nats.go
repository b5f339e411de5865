package main

import (
	"errors"
	"fmt"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// natsConn gives a connection to the suite's NATS server, which runs in this process.
func (l *lab) natsConn() (*nats.Conn, error) {
	return shared(l, "nats", func() (*nats.Conn, error) {
		dir, err := l.tempDir()
		if err != nil {
			return nil, err
		}
		s, err := natsserver.NewServer(&natsserver.Options{
			Host: "127.0.0.1", Port: natsserver.RANDOM_PORT, JetStream: true, StoreDir: dir, NoSigs: true, NoLog: true,
		})
		if err != nil {
			return nil, err
		}
		s.Start()
		l.onClose(s.Shutdown)
		if !s.ReadyForConnections(patience) {
			return nil, errors.New("the NATS server did not start")
		}
		conn, err := nats.Connect(s.ClientURL())
		if err == nil {
			l.onClose(conn.Close)
		}
		return conn, err
	})
}

func (l *lab) natsRate(conn *nats.Conn, subject string, body []byte, callers int, newCheck func() func([]byte, error) error) (float64, error) {
	request := func() ([]byte, error) {
		reply, err := conn.Request(subject, body, patience)
		if err != nil {
			return nil, err
		}
		return reply.Data, nil
	}
	// A new function takes a moment to be offered.
	if err := l.await(func() error { return newCheck()(request()) }); err != nil {
		return 0, err
	}
	return l.rate(callers, func(int) (step, error) {
		check := newCheck()
		return func() (int, error) { return 1, check(request()) }, nil
	})
}

// natsNodes calls a function on the suite's cluster, after growing it to so many nodes.
func natsNodes(l *lab, w *workload, nodes, callers int) (float64, error) {
	conn, err := l.natsConn()
	for i := 0; i < nodes && err == nil; i++ {
		var node endpoint
		node, err = shared(l, fmt.Sprint("node ", i), func() (endpoint, error) { return l.freshServer("--nats", conn.ConnectedUrl()) })
		if err == nil && i == 0 {
			err = l.define(node, w)
		}
	}
	if err != nil {
		return 0, err
	}
	return l.natsRate(conn, "denopool.call."+w.fn, w.list, callers, w.resultCheck)
}

func natsCalls(w *workload) meter {
	return meter{"denopool", w.name + " NATS", perSecond, func(l *lab) (float64, error) { return natsNodes(l, w, 1, crowd) }}
}

// natsPeer calls a subject of respondOverNATS.
func natsPeer(label, subject string, w *workload, newCheck func() func([]byte, error) error) meter {
	return meter{label, w.name + " NATS", perSecond, func(l *lab) (float64, error) {
		conn, err := l.natsConn()
		if err == nil {
			_, err = shared(l, "responder", func() (string, error) { return l.startRole("nats", conn.ConnectedUrl()) })
		}
		if err != nil {
			return 0, err
		}
		return l.natsRate(conn, subject, w.list, crowd, newCheck)
	}}
}

func natsEcho(w *workload) meter { return natsPeer("bare Go responder", "echo", w, w.echoCheck) }

func natsGoja(w *workload) meter {
	return natsPeer("goja responder", "goja."+w.fn, w, func() func([]byte, error) error { return (&jsonChecker{workload: w}).check })
}
