package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/denopool/denopool/pool/admin"
)

const (
	workersSubject = "denopool.workers"
	statusPrefix   = "denopool.status."
	// answerTimeout is how long to wait for a node that is known to listen.
	answerTimeout = 2 * time.Second
	// silence ends the gathering of reports, since nobody knows how many nodes there are.
	silence = 300 * time.Millisecond
)

type nodeReport struct {
	Node   string       `json:"node"`
	Report admin.Report `json:"report"`
}

func (n *Node) sendReport(request micro.Request, report admin.Report) {
	// The figures for each function are all that can grow past the payload limit.
	for errors.Is(n.reply(request.Reply(), nodeReport{n.Name, report}), nats.ErrMaxPayload) && len(report.Functions) > 0 {
		report.Functions = report.Functions[:len(report.Functions)/2]
	}
}

func (n *Node) reply(subject string, value any) error {
	if reserved(subject) {
		return nats.ErrBadSubject
	}
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return n.conn.Publish(subject, body)
}

// Reports asks every node for its workers and statistics, and returns them by node name.
func Reports(ctx context.Context, conn *nats.Conn) (map[string]admin.Report, error) {
	answers, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer answers.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	if err := conn.PublishRequest(workersSubject, answers.Subject, nil); err != nil {
		return nil, err
	}
	reports := map[string]admin.Report{}
	for wait := answerTimeout; ; wait = silence {
		waiting, cancel := context.WithTimeout(ctx, wait)
		message, err := answers.NextMsgWithContext(waiting)
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil && len(reports) > 0:
			return reports, nil
		case err != nil:
			return nil, fmt.Errorf("no denopool node answers on this NATS server: %w", err)
		}
		var answer nodeReport
		if err := json.Unmarshal(message.Data, &answer); err != nil {
			return nil, fmt.Errorf("a node's report cannot be read: %w", err)
		}
		if _, taken := reports[answer.Node]; taken {
			answer.Node = fmt.Sprintf("%s (%d)", answer.Node, len(reports)+1)
		}
		reports[answer.Node] = answer.Report
	}
}

// AnswerStatus gives other nodes the status of a rule that runs here, until stop is called.
func (n *Node) AnswerStatus(rule string, status func() any) (stop func()) {
	questions, _ := n.conn.Subscribe(statusPrefix+rule, func(question *nats.Msg) { _ = n.reply(question.Reply, status()) })
	return func() { _ = questions.Unsubscribe() }
}

// AskStatus reads into status the answer of the node that runs a rule.
func (n *Node) AskStatus(ctx context.Context, rule string, status any) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answer, err := n.conn.RequestWithContext(ctx, statusPrefix+rule, nil)
	if err != nil {
		return err
	}
	return json.Unmarshal(answer.Data, status)
}
