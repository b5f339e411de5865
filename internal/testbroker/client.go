package testbroker

import (
	"crypto/rand"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (b *Broker) options() *paho.ClientOptions {
	return paho.NewClientOptions().AddBroker(b.URL).SetClientID("test-" + rand.Text()).SetCleanSession(false).
		SetMaxReconnectInterval(100 * time.Millisecond).SetLogger(slog.New(slog.DiscardHandler))
}

// Connect returns a client that reconnects to its session by itself, and ends with the test.
func (b *Broker) Connect(t testing.TB, adjust ...func(*paho.ClientOptions)) paho.Client {
	t.Helper()
	options := b.options()
	for _, apply := range adjust {
		apply(options)
	}
	client := paho.NewClient(options)
	Await(t, client.Connect())
	t.Cleanup(func() { client.Disconnect(0) })
	return client
}

// Await fails the test unless the operation succeeds.
func Await(t testing.TB, token paho.Token) {
	t.Helper()
	require.True(t, token.WaitTimeout(patience), "the broker did not answer")
	require.NoError(t, token.Error())
}

// Publish sends the payloads in order at QoS 1, and returns when the broker has them all.
func (b *Broker) Publish(t testing.TB, topic string, payloads ...string) {
	t.Helper()
	client := b.Connect(t, func(options *paho.ClientOptions) { options.SetCleanSession(true) })
	defer client.Disconnect(100)
	for chunk := range slices.Chunk(payloads, 1000) {
		var last paho.Token
		for _, payload := range chunk {
			last = client.Publish(topic, 1, false, payload)
		}
		Await(t, last)
	}
}

// Inbox collects what a subscription receives.
type Inbox struct {
	mu       sync.Mutex
	payloads []string
	topics   []string
}

// Subscribe collects the messages that match a filter, at QoS 1 and across restarts of the broker.
func (b *Broker) Subscribe(t testing.TB, filter string, adjust ...func(*paho.ClientOptions)) *Inbox {
	t.Helper()
	inbox := &Inbox{}
	Await(t, b.Connect(t, adjust...).Subscribe(filter, 1, func(_ paho.Client, message paho.Message) {
		inbox.mu.Lock()
		defer inbox.mu.Unlock()
		inbox.payloads = append(inbox.payloads, string(message.Payload()))
		inbox.topics = append(inbox.topics, message.Topic())
	}))
	return inbox
}

// Payloads returns the payloads received so far, in order.
func (i *Inbox) Payloads() []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clip(i.payloads)
}

// Topics returns the topic of each payload.
func (i *Inbox) Topics() []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clip(i.topics)
}

// Wait returns all payloads once there are at least n.
func (i *Inbox) Wait(t testing.TB, n int) []string {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		got := i.Payloads()
		assert.GreaterOrEqual(c, len(got), n, "the last messages: %q", got[max(0, len(got)-10):])
	}, patience, 2*time.Millisecond)
	return i.Payloads()
}

// HasSession reports whether the broker holds a session for a client that is not connected. Afterwards it does.
func (b *Broker) HasSession(t testing.TB, clientID string) bool {
	t.Helper()
	client := paho.NewClient(b.options().SetClientID(clientID))
	token := client.Connect()
	Await(t, token)
	client.Disconnect(100)
	return token.(*paho.ConnectToken).SessionPresent()
}
