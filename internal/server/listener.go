package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/denopool/denopool/internal/server/api"
)

// What a client may hold on to. A call itself takes as long as its timeout allows.
const (
	headerTimeout  = 10 * time.Second
	requestTimeout = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// A client must take each writeChunk of a reply within writeTimeout.
	writeTimeout = 30 * time.Second
	writeChunk   = 256 << 10
)

// ErrNeedsToken refuses an address that others can reach.
var ErrNeedsToken = errors.New("whoever reaches this server can run code, so an address other than loopback needs a token")

// frontend is the HTTP server. It listens before the node is ready, to answer probes.
type frontend struct {
	address *net.TCPAddr
	server  *http.Server
	routes  atomic.Pointer[http.Handler]
	failed  chan error
}

func resolve(config Config) (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w", config.Listen, err)
	}
	if !address.IP.IsLoopback() && config.Token == "" {
		return nil, fmt.Errorf("will not listen on %s: %w", config.Listen, ErrNeedsToken)
	}
	return address, nil
}

func listen(address *net.TCPAddr, config Config, logger hclog.Logger) (*frontend, error) {
	socket, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	f := &frontend{address: socket.Addr().(*net.TCPAddr), failed: make(chan error, 1)}
	f.serve(http.HandlerFunc(api.Starting))
	f.server = &http.Server{
		Handler: api.Guard(config.Token, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			(*f.routes.Load()).ServeHTTP(w, r)
		})),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	var listener net.Listener = impatientListener{socket}
	scheme := "http"
	if config.Certificate != nil {
		listener, scheme = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*config.Certificate}}), "https"
	} else if !address.IP.IsLoopback() {
		logger.Warn("without TLS the token crosses the network in the clear")
	}
	logger.Info("listening", "url", scheme+"://"+f.address.String())
	go func() { f.failed <- f.server.Serve(listener) }()
	return f, nil
}

func (f *frontend) serve(routes http.Handler) { f.routes.Store(&routes) }

// drain stops accepting, and waits for the requests under way until ctx ends.
func (f *frontend) drain(ctx context.Context) { _ = f.server.Shutdown(ctx) }

// impatientListener gives up on clients that stop reading. The server's own
// WriteTimeout would instead cut off long calls and streams.
type impatientListener struct{ *net.TCPListener }

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return &impatientConn{TCPConn: conn}, nil
}

type impatientConn struct {
	*net.TCPConn
	deadline time.Time
}

func (c *impatientConn) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, writeChunk) {
		// Moving a deadline costs more than reading the clock, so each is set with a second to spare.
		if time.Until(c.deadline) < writeTimeout {
			c.deadline = time.Now().Add(writeTimeout + time.Second)
			_ = c.SetWriteDeadline(c.deadline) // on a closed connection the write fails too
		}
		n, err := c.TCPConn.Write(chunk)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
