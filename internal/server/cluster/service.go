package cluster

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/denopool/denopool/internal/server/function"
	"github.com/denopool/denopool/pool"
	"github.com/denopool/denopool/pool/admin"
)

const (
	serviceName = "denopool"
	// serviceVersion is that of the subjects and bodies, not of the binary.
	serviceVersion = "1.0.0"
	callPrefix     = "denopool.call."
	// errorHeaderRoom is the part of the payload limit kept for an error's headers.
	errorHeaderRoom = 128
)

// Service answers this node's share of the calls.
type Service struct {
	conn      *nats.Conn
	service   micro.Service
	functions *function.Registry
	outbox    *outbox
	failed    atomic.Uint64
}

// Serve joins the queue group that answers calls, and answers requests for this node's report.
func (n *Node) Serve(functions *function.Registry, report func() admin.Report) (*Service, error) {
	s := &Service{conn: n.conn, functions: functions, outbox: newOutbox(n.conn)}
	var err error
	s.service, err = micro.AddService(n.conn, micro.Config{
		Name: serviceName, Version: serviceVersion, QueueGroup: serviceName,
		Description: "JavaScript functions: send a JSON array of arguments to " + callPrefix + "<id>",
		Metadata:    map[string]string{"node": n.Name},
		// micro counts only the errors that a handler reports before it returns.
		StatsHandler: func(endpoint *micro.Endpoint) any {
			if endpoint.Name != "call" {
				return nil
			}
			return map[string]uint64{"failed_calls": s.failed.Load()}
		},
	})
	if err == nil {
		err = s.service.AddEndpoint("call", micro.HandlerFunc(s.accept), micro.WithEndpointSubject(callPrefix+">"))
	}
	if err == nil {
		err = s.service.AddEndpoint("workers", micro.HandlerFunc(func(request micro.Request) {
			n.sendReport(request, report())
		}), micro.WithEndpointSubject(workersSubject), micro.WithEndpointQueueGroupDisabled())
	}
	if err == nil {
		err = n.conn.Flush()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the NATS service: %w", err)
	}
	return s, nil
}

// accept must not wait for the call: micro hands over one request at a time.
func (s *Service) accept(request micro.Request) {
	if reserved(request.Reply()) {
		return
	}
	id, name, _ := strings.Cut(request.Subject()[len(callPrefix):], ".")
	call := function.Request{ID: id, Func: name, ContentType: request.Headers().Get("Content-Type"), Body: request.Data()}
	to := request.Reply()
	s.outbox.expect()
	s.functions.Go(context.Background(), call, func(answer function.Answer) {
		if answer.WriteLines == nil {
			s.reply(to, answer)
		} else {
			go s.reply(to, answer)
		}
	})
}

// reserved reports a subject that no reply may go to. NATS does not check a reply subject
// against the caller's permissions, so a caller could have the node write to the bucket for it.
func reserved(subject string) bool {
	return strings.HasPrefix(subject, "$") || strings.HasPrefix(subject, "denopool.")
}

func (s *Service) reply(to string, answer function.Answer) {
	reply := nats.Msg{Subject: to, Data: answer.Body}
	limit := int(s.outbox.maxPayload.Load()) - errorHeaderRoom
	if answer.WriteLines != nil {
		lines := boundedBuffer{limit: limit}
		answer.WriteLines(&lines)
		reply.Data, reply.Header = lines.buffer.Bytes(), nats.Header{"Content-Type": {function.LinesType}}
	}
	if len(reply.Data) > limit {
		answer = function.Failure(&pool.RuntimeError{Kind: pool.KindValue, Message: fmt.Sprintf(
			"the answer is larger than the NATS server's payload limit (max_payload) of %d bytes", limit+errorHeaderRoom)})
	}
	if answer.Status != http.StatusOK {
		s.failed.Add(1)
		reply.Data, reply.Header = answer.Body, nats.Header{
			micro.ErrorCodeHeader: {strconv.Itoa(answer.Status)},
			micro.ErrorHeader:     {http.StatusText(answer.Status)},
		}
	}
	s.outbox.send(reply)
}

// boundedBuffer fails the write that takes it past its limit.
type boundedBuffer struct {
	buffer bytes.Buffer
	limit  int
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	b.buffer.Write(p)
	if b.buffer.Len() > b.limit {
		return len(p), nats.ErrMaxPayload
	}
	return len(p), nil
}

// Drain leaves the queue group, and waits for the calls that this node has been sent.
func (s *Service) Drain(ctx context.Context) {
	_ = s.service.Stop()
	// The flush comes back behind the last request, and the barrier behind its handler.
	_ = s.conn.FlushTimeout(5 * time.Second)
	if s.conn.Barrier(s.outbox.close) == nil {
		select {
		case <-s.outbox.done:
		case <-ctx.Done():
		}
	}
}
