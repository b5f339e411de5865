// Package testbroker starts a real MQTT broker on a free loopback port, for tests.
package testbroker

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/testnats"
)

// patience bounds every wait; it is long because tests share a loaded machine.
const patience = 60 * time.Second

// Broker is one Mosquitto. It keeps its sessions across Stop and Restart, and ends with the test.
type Broker struct {
	// URL is tcp://Address.
	URL string
	// Address is the listener's host:port.
	Address string

	t       testing.TB
	dir     string
	process *os.Process
	exited  chan struct{}
}

// Start runs a broker whose queues are deep enough never to drop.
// Settings are further lines of mosquitto.conf, and override the defaults here.
func Start(t testing.TB, settings ...string) *Broker {
	t.Helper()
	address := freeAddress(t)
	self, err := user.Current()
	require.NoError(t, err)

	b := &Broker{URL: "tcp://" + address.String(), Address: address.String(), t: t, dir: t.TempDir()}
	lines := append([]string{
		fmt.Sprintf("listener %d 127.0.0.1", address.Port),
		"user " + self.Username, // as root, Mosquitto would change user and lose access to the test's files
		"allow_anonymous true",
		"max_queued_messages 1000000",
		"set_tcp_nodelay true",
		"persistence true",
		"persistence_location " + b.dir + string(filepath.Separator),
		"log_dest file " + filepath.Join(b.dir, "log"),
	}, settings...)
	require.NoError(t, os.WriteFile(filepath.Join(b.dir, "conf"), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	t.Cleanup(b.Stop)
	b.Restart()
	return b
}

// StartNATS runs a broker of another make, which cannot be stopped and has no log.
func StartNATS(t testing.TB) *Broker {
	t.Helper()
	address := freeAddress(t)
	testnats.Start(t, func(options *server.Options) {
		options.ServerName, options.MQTT = "broker", server.MQTTOpts{Host: "127.0.0.1", Port: address.Port}
	})
	return &Broker{URL: "tcp://" + address.String(), Address: address.String(), t: t}
}

func freeAddress(t testing.TB) *net.TCPAddr {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().(*net.TCPAddr)
}

// Stop shuts the broker down cleanly, which saves its sessions and their queues.
func (b *Broker) Stop() {
	if b.process == nil {
		return
	}
	if b.process.Signal(syscall.SIGTERM) != nil {
		_ = b.process.Kill() // Windows has no SIGTERM
	}
	<-b.exited
	b.process = nil
}

// Restart stops the broker if it runs, and starts it again on the same port.
func (b *Broker) Restart() {
	b.t.Helper()
	b.Stop()
	cmd := exec.Command("mosquitto", "-c", filepath.Join(b.dir, "conf"))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	require.NoError(b.t, cmd.Start(), "these tests need Mosquitto; scripts/test installs it")
	exited := make(chan struct{})
	b.process, b.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	for deadline := time.After(patience); ; {
		if conn, err := net.Dial("tcp", b.Address); err == nil {
			require.NoError(b.t, conn.Close())
			return
		}
		select {
		case <-exited:
			require.FailNow(b.t, "Mosquitto exited", "%s%s", stderr.String(), b.Log())
		case <-deadline:
			require.FailNow(b.t, "Mosquitto does not listen", b.Log())
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Log returns what the broker has logged so far.
func (b *Broker) Log() string {
	text, _ := os.ReadFile(filepath.Join(b.dir, "log"))
	return string(text)
}
