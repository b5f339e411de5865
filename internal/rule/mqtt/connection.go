package mqtt

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
)

const (
	connectTimeout = 5 * time.Second
	keepAlive      = 30 * time.Second
)

// connection is one network connection to a broker. It is never reopened.
type connection struct {
	client paho.Client
	wire   *wire
	// resumed reports that the broker had a session for this client.
	resumed bool
	// alive ends, with the cause, when the connection does.
	alive context.Context
	lose  context.CancelCauseFunc
}

// connect resumes a persistent session if there is a handler, and otherwise uses a clean one.
func connect(ctx context.Context, broker Broker, handler func(*connection, paho.Message)) (*connection, error) {
	address, err := broker.address()
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, broker, *address)
	if err != nil {
		return nil, err
	}
	c := &connection{wire: newWire(conn)}
	c.alive, c.lose = context.WithCancelCause(context.Background())
	options := paho.NewClientOptions().AddBroker(address.String()).
		SetProtocolVersion(protocolVersions[broker.ProtocolVersion]).
		SetClientID(broker.ClientID).SetUsername(broker.Username).SetPassword(broker.Password).
		SetCleanSession(handler == nil).SetAutoAckDisabled(true).SetAutoReconnect(false).
		SetConnectTimeout(connectTimeout).SetKeepAlive(keepAlive).SetPingTimeout(keepAlive).
		SetStore(noStore{}).SetLogger(slog.New(slog.DiscardHandler)).
		SetCustomOpenConnectionFn(func(*url.URL, paho.ClientOptions) (net.Conn, error) { return c.wire, nil }).
		SetConnectionLostHandler(func(_ paho.Client, err error) { c.lose(fmt.Errorf("connection lost: %w", err)) })
	if handler != nil {
		options.SetDefaultPublishHandler(func(_ paho.Client, message paho.Message) { handler(c, message) })
	}
	c.client = paho.NewClient(options)
	token := c.client.Connect()
	if err := c.await(ctx, token); err != nil {
		c.wire.abort(err)
		c.lose(err)
		return nil, fmt.Errorf("connect to %s: %w", address.Host, err)
	}
	c.resumed = token.(*paho.ConnectToken).SessionPresent()
	return c, nil
}

func dial(ctx context.Context, broker Broker, address url.URL) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: connectTimeout}
	if address.Scheme == "tcp" {
		return dialer.DialContext(ctx, "tcp", address.Host)
	}
	config, err := broker.Config() // each time, so that renewed certificates are picked up
	if err != nil {
		return nil, err
	}
	if address.Scheme == "tls" {
		return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", address.Host)
	}
	address.User = nil
	return paho.NewWebsocket(address.String(), config, connectTimeout, nil, nil)
}

// await waits for the broker's answer.
func (c *connection) await(ctx context.Context, token paho.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	default:
	}
	select {
	case <-token.Done():
		return token.Error()
	case <-c.alive.Done():
		return context.Cause(c.alive)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// close says goodbye, and returns when the broker has read all that was written.
func (c *connection) close() {
	c.lose(net.ErrClosed)
	c.client.Disconnect(uint(closeTimeout.Milliseconds()))
	_ = c.wire.Close()
}

// noStore keeps paho from holding a second copy of what is in the spool.
type noStore struct{}

func (noStore) Open()                             {}
func (noStore) Put(string, packets.ControlPacket) {}
func (noStore) Get(string) packets.ControlPacket  { return nil }
func (noStore) All() []string                     { return nil }
func (noStore) Del(string)                        {}
func (noStore) Close()                            {}
func (noStore) Reset()                            {}
