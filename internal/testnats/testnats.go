// Package testnats runs a real NATS server with JetStream inside a test.
package testnats

import (
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
)

// Server listens on a free loopback port until the test ends.
type Server struct {
	URL string

	t       testing.TB
	options server.Options
	running *server.Server
}

// Start starts a server, with its options changed by configure.
func Start(t testing.TB, configure ...func(*server.Options)) *Server {
	s := &Server{t: t, options: server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoLog: true, NoSigs: true,
	}}
	for _, change := range configure {
		change(&s.options)
	}
	s.Resume()
	s.URL = s.running.ClientURL()
	s.options.Port = s.running.Addr().(*net.TCPAddr).Port
	t.Cleanup(s.Stop)
	return s
}

// Stop shuts the server down and keeps its data.
func (s *Server) Stop() {
	s.running.Shutdown()
	s.running.WaitForShutdown()
}

// Resume starts a stopped server on the same port.
func (s *Server) Resume() {
	running, err := server.NewServer(s.options.Clone())
	require.NoError(s.t, err)
	running.Start()
	require.True(s.t, running.ReadyForConnections(30*time.Second), "NATS did not start")
	s.running = running
}

// ResumeEmpty starts a stopped server on the same port, without its data.
func (s *Server) ResumeEmpty() {
	s.options.StoreDir = s.t.TempDir()
	s.t.Cleanup(s.Stop)
	s.Resume()
}

// Connect returns a connection that reconnects quickly and is closed when the test ends.
func (s *Server) Connect(options ...nats.Option) *nats.Conn {
	options = append(options, nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond), nats.ReconnectBufSize(-1))
	conn, err := nats.Connect(s.URL, options...)
	require.NoError(s.t, err)
	s.t.Cleanup(conn.Close)
	return conn
}
