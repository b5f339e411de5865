package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"time"
)

// sharedBroker gives the address of the broker named by -broker, or else of the suite's own Mosquitto.
func (l *lab) sharedBroker() (string, error) {
	if l.broker != "" {
		return l.broker, nil
	}
	return shared(l, "broker", func() (string, error) {
		address, err := freeAddress()
		if err != nil {
			return "", err
		}
		host, port, _ := net.SplitHostPort(address)
		config, err := l.tempFile("mosquitto.conf",
			fmt.Sprintf("listener %s %s\nallow_anonymous true\nmax_queued_messages 1000000\nset_tcp_nodelay true\n", port, host))
		if err != nil {
			return "", err
		}
		c, err := l.start(exec.Command("mosquitto", "-c", config))
		if err != nil {
			return "", err
		}
		return address, l.awaitListener(c, address)
	})
}

// MQTT 3.1.1 packet types, as they stand in a packet's first byte.
const (
	mqttConnect   = 0x10
	mqttPublish   = 0x30
	mqttPuback    = 0x40
	mqttSubscribe = 0x82
)

// An mqttClient speaks just enough MQTT to cost much less than the server that it measures, which paho does not.
// A failed write is reported by the next flush.
type mqttClient struct {
	conn     net.Conn
	r        *bufio.Reader
	w        *bufio.Writer
	packetID uint16
	body     []byte
}

func mqttText(s string) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(s))), s...)
}

func (l *lab) dialMQTT(broker, id string) (*mqttClient, error) {
	conn, err := net.Dial("tcp", broker)
	if err != nil {
		return nil, err
	}
	l.onClose(func() { conn.Close() })
	c := &mqttClient{conn: conn, r: bufio.NewReaderSize(conn, 1<<16), w: bufio.NewWriterSize(conn, 1<<16)}
	const version, cleanSession = 4, 2
	return c, c.exchange(mqttConnect, mqttText("MQTT"), []byte{version, cleanSession, 0, 0}, mqttText(id))
}

func (c *mqttClient) send(header byte, parts ...[]byte) {
	body := slices.Concat(parts...)
	_, _ = c.w.Write(binary.AppendUvarint([]byte{header}, uint64(len(body))))
	_, _ = c.w.Write(body)
}

// receive gives the body of the next packet, which is valid until the next call.
func (c *mqttClient) receive(wait time.Duration) ([]byte, error) {
	if c.r.Buffered() == 0 {
		if err := c.conn.SetReadDeadline(time.Now().Add(wait)); err != nil {
			return nil, err
		}
	}
	if _, err := c.r.ReadByte(); err != nil {
		return nil, err
	}
	size, err := binary.ReadUvarint(c.r)
	if err != nil {
		return nil, err
	}
	c.body = slices.Grow(c.body[:0], int(size))[:size]
	_, err = io.ReadFull(c.r, c.body)
	return c.body, err
}

// exchange sends a packet, and waits for its acknowledgement.
func (c *mqttClient) exchange(header byte, parts ...[]byte) error {
	c.send(header, parts...)
	if err := c.w.Flush(); err != nil {
		return err
	}
	_, err := c.receive(patience)
	return err
}

func (c *mqttClient) subscribe(topic string, qos byte) error {
	return c.exchange(mqttSubscribe, []byte{0, 1}, mqttText(topic), []byte{qos})
}

func (c *mqttClient) publish(topic string, qos byte, payload []byte) {
	c.packetID = c.packetID%65535 + 1
	c.send(mqttPublish|qos<<1, mqttText(topic), binary.BigEndian.AppendUint16(nil, c.packetID)[:2*qos], payload)
}

// message gives the payload of the next message to a subscriber.
func (c *mqttClient) message(wait time.Duration) ([]byte, error) {
	body, err := c.receive(wait)
	if err != nil {
		return nil, err
	}
	return body[2+binary.BigEndian.Uint16(body):], nil
}

// ignoreAcks is for a client that only publishes.
func (c *mqttClient) ignoreAcks() {
	_ = c.conn.SetReadDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, c.r) // ends when the connection is closed
}
