// Package mqtt connects rules to MQTT 3.1.1 brokers: a source that spools what
// it receives, and a publisher that sends what was spooled.
//
// It uses paho's packets and not its client. The spool already knows what has to
// be sent again, and the client hands every packet through several goroutines
// and a system call, which doubled a rule's CPU time.
package mqtt

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/denopool/denopool/internal/rule/settings"
)

// Unsupported lists the MQTT settings of eKuiper that we lack.
var Unsupported = slices.Concat(settings.UnsupportedTLS, []string{
	"connectionSelector", "decompression", "eofMessage", "properties", "useInt64ForWholeNumber",
	"kubeedgeModelFile", "payloadFormat", "payloadField", "payloadBatchField", "mergeField", "merger", "interval",
})

// Broker says how to reach a broker, and at which QoS.
type Broker struct {
	Server          string `json:"server"`
	QoS             int    `json:"qos"`
	ProtocolVersion string `json:"protocolVersion,omitempty"`
	ClientID        string `json:"clientid,omitempty"`
	Username        string `json:"username,omitempty"`
	Password        string `json:"password,omitempty"`
	settings.TLS
}

var protocols = map[string]struct {
	name  string
	level byte
}{"": {"MQTT", 4}, "3.1.1": {"MQTT", 4}, "4": {"MQTT", 4}, "3.1": {"MQIsdp", 3}}

// schemes maps each name for a transport to the one that dial knows.
var schemes = map[string]string{
	"tcp": "tcp", "mqtt": "tcp", "ws": "ws", "wss": "wss",
	"tls": "tls", "ssl": "tls", "mqtts": "tls", "tcps": "tls", "mqtt+ssl": "tls",
}

var defaultPorts = map[string]string{"tcp": "1883", "tls": "8883", "ws": "80", "wss": "443"}

// Check refuses settings with which no connection could be made.
func (b Broker) Check() error {
	if _, err := b.address(); err != nil {
		return err
	}
	if b.QoS < 0 || b.QoS > 2 {
		return fmt.Errorf("qos must be 0, 1 or 2, got %d", b.QoS)
	}
	if _, ok := protocols[b.ProtocolVersion]; !ok {
		return fmt.Errorf("protocolVersion %q is not supported: use 3.1.1, which MQTT 5 brokers accept too", b.ProtocolVersion)
	}
	_, err := b.Config()
	return err
}

// address never quotes the server in an error, since it may hold a password.
func (b Broker) address() (*url.URL, error) {
	server := b.Server
	if server == "" {
		return nil, errors.New("server is missing")
	}
	if !strings.Contains(server, "://") {
		server = "tcp://" + server
	}
	address, err := url.Parse(server)
	if err != nil || address.Hostname() == "" {
		return nil, errors.New("server must be a URL such as tcp://127.0.0.1:1883")
	}
	scheme, ok := schemes[address.Scheme]
	if !ok {
		return nil, fmt.Errorf("server scheme %q is not supported: use tcp, ssl, ws or wss", address.Scheme)
	}
	address.Scheme = scheme
	if address.Port() == "" {
		address.Host = net.JoinHostPort(address.Hostname(), defaultPorts[scheme])
	}
	return address, nil
}

const (
	maxTopicBytes  = 65535
	maxTopicLevels = 200 // Mosquitto's limit
)

// CheckTopic refuses a topic that a broker would answer by closing the connection.
func CheckTopic(topic string) error {
	if strings.ContainsAny(topic, "#+") {
		return fmt.Errorf("topic %.200q must not contain # or +", topic)
	}
	return checkText(topic)
}

// CheckFilter is CheckTopic for a subscription, which may have wildcards.
func CheckFilter(filter string) error {
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		if wildcard := level == "+" || level == "#" && i == len(levels)-1; !wildcard && strings.ContainsAny(level, "#+") {
			return fmt.Errorf("topic %.200q: + must be a whole level, and # the whole last one", filter)
		}
	}
	if levels[0] == "$share" && (len(levels) < 3 || levels[1] == "") {
		return fmt.Errorf("topic %.200q must have the form $share/group/topic", filter)
	}
	return checkText(filter)
}

func checkText(topic string) error {
	forbidden := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r) }
	switch {
	case topic == "":
		return errors.New("topic is missing")
	case len(topic) > maxTopicBytes:
		return fmt.Errorf("topic is longer than %d bytes", maxTopicBytes)
	case strings.Count(topic, "/") >= maxTopicLevels:
		return fmt.Errorf("topic has more than %d levels", maxTopicLevels)
	case !utf8.ValidString(topic) || strings.ContainsFunc(topic, forbidden):
		return fmt.Errorf("topic %.200q must be UTF-8 with no control characters", topic)
	}
	return nil
}

// ClientID derives a client id from the parts. With no prefix it has the 23
// letters and digits that every broker must accept.
func ClientID(prefix string, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return cmp.Or(prefix, "denopool") + base32.StdEncoding.EncodeToString(sum[:])[:15]
}
