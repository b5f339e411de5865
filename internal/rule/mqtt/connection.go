package mqtt

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
)

const (
	connectTimeout = 5 * time.Second
	closeTimeout   = 3 * time.Second
	keepAlive      = 30 * time.Second
	bufferBytes    = 32 << 10
)

var errDisconnected = errors.New("disconnected")

// greetingError is a failure to connect after the broker may have read our CONNECT.
type greetingError struct{ error }

// connection is one network connection to a broker. One goroutine reads it, and any may write.
type connection struct {
	conn   net.Conn
	socket *pacedReader
	reader *bufio.Reader
	// resumed reports that the broker had a session for this client.
	resumed bool
	// alive ends, with the cause, when the connection is closed.
	alive context.Context
	lose  context.CancelCauseFunc

	writing      sync.Mutex
	buffer       bytes.Buffer
	disconnected bool
}

// connect opens a connection, which the caller must close.
func connect(ctx context.Context, broker Broker, persistent bool) (*connection, error) {
	address, err := broker.address()
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, broker, *address)
	if err != nil {
		return nil, err
	}
	c := &connection{conn: conn, socket: &pacedReader{conn: conn}}
	c.reader = bufio.NewReaderSize(c.socket, bufferBytes)
	c.alive, c.lose = context.WithCancelCause(context.Background())

	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, errors.New("the broker does not answer"))
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = c.close(context.Cause(ctx)) })()
	if err := c.greet(connectPacket(broker, address.User, persistent)); err != nil {
		return nil, greetingError{fmt.Errorf("connect to %s: %w", address.Host, c.close(err))}
	}
	go c.ping()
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

func connectPacket(broker Broker, user *url.Userinfo, persistent bool) *packets.ConnectPacket {
	p := packets.NewControlPacket(packets.Connect).(*packets.ConnectPacket)
	protocol := protocols[broker.ProtocolVersion]
	p.ProtocolName, p.ProtocolVersion = protocol.name, protocol.level
	p.ClientIdentifier, p.CleanSession, p.Keepalive = broker.ClientID, !persistent, uint16(keepAlive.Seconds())
	password, _ := user.Password()
	p.Username, p.Password = cmp.Or(broker.Username, user.Username()), []byte(cmp.Or(broker.Password, password))
	p.UsernameFlag = p.Username != ""
	p.PasswordFlag = p.UsernameFlag && len(p.Password) > 0
	return p
}

func (c *connection) greet(greeting *packets.ConnectPacket) error {
	if err := c.write(greeting); err != nil {
		return err
	}
	packet, err := c.read()
	if err != nil {
		return err
	}
	answer, ok := packet.(*packets.ConnackPacket)
	if !ok {
		return errors.New("the answer is not MQTT")
	}
	if answer.ReturnCode != packets.Accepted {
		return cmp.Or(packets.ConnErrors[answer.ReturnCode], fmt.Errorf("refused with code %d", answer.ReturnCode))
	}
	c.resumed = answer.SessionPresent
	return nil
}

// ping keeps both sides hearing from each other, even while a full spool keeps us from reading.
func (c *connection) ping() {
	for {
		select {
		case <-time.After(keepAlive / 2):
			_ = c.write(packets.NewControlPacket(packets.Pingreq)) // a failure closes the connection
		case <-c.alive.Done():
			return
		}
	}
}

func (c *connection) read() (packets.ControlPacket, error) {
	packet, err := packets.ReadPacket(c.reader)
	if err != nil {
		return nil, c.close(fmt.Errorf("connection lost: %w", err))
	}
	return packet, nil
}

// write sends packets together.
func (c *connection) write(batch ...packets.ControlPacket) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.disconnected {
		return errDisconnected
	}
	c.buffer.Reset()
	for _, packet := range batch {
		if err := packet.Write(&c.buffer); err != nil {
			return c.close(err)
		}
		_, c.disconnected = packet.(*packets.DisconnectPacket)
	}
	// In pieces, so that the timeout is for a stalled broker and not for a large message.
	for piece := range slices.Chunk(c.buffer.Bytes(), 2*bufferBytes) {
		_ = c.conn.SetWriteDeadline(time.Now().Add(keepAlive))
		if _, err := c.conn.Write(piece); err != nil {
			return c.close(fmt.Errorf("connection lost: %w", err))
		}
	}
	if c.buffer.Cap() > 8*bufferBytes {
		c.buffer = bytes.Buffer{}
	}
	return nil
}

// disconnect asks the broker to hang up, which the reader must wait for. Closing
// with unread data would reset the connection, and the broker would lose our last packets.
func (c *connection) disconnect() {
	c.closeAfter(closeTimeout)
	_ = c.write(packets.NewControlPacket(packets.Disconnect)) // a failure closes the connection
}

func (c *connection) closeAfter(grace time.Duration) {
	time.AfterFunc(grace, func() { _ = c.close(errDisconnected) })
}

// close ends the connection at once, and returns the first cause given.
func (c *connection) close(cause error) error {
	c.lose(cause)
	_ = c.conn.Close()
	return context.Cause(c.alive)
}

// reply makes one of the packets that carry only a message id.
func reply(kind byte, id uint16) packets.ControlPacket {
	packet := packets.NewControlPacket(kind)
	switch p := packet.(type) {
	case *packets.PubackPacket:
		p.MessageID = id
	case *packets.PubrecPacket:
		p.MessageID = id
	case *packets.PubrelPacket:
		p.MessageID = id
	case *packets.PubcompPacket:
		p.MessageID = id
	}
	return packet
}
