package server

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

const (
	patience = 60 * time.Second
	tick     = 5 * time.Millisecond
)

// testServer is a server running inside the test, on a free loopback port.
type testServer struct {
	t      testing.TB
	url    string
	config Config
	client *http.Client
	stop   func()

	mu  sync.Mutex
	log strings.Builder
}

var readyLog = regexp.MustCompile(`(?s)listening: url=(\S+).*\bready\n`)

func start(t testing.TB, configure ...func(*Config)) *testServer {
	s := launch(t, configure...)
	s.url = s.awaitLog(readyLog)[1]
	return s
}

// launch is start without the wait.
func launch(t testing.TB, configure ...func(*Config)) *testServer {
	s := &testServer{t: t, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	s.config = Config{
		Listen: "127.0.0.1:0", Data: t.TempDir(), Broker: "tcp://127.0.0.1:1", DrainTimeout: patience,
		Pool: pool.Config{Logger: hclog.New(&hclog.LoggerOptions{Output: s})},
	}
	for _, change := range configure {
		change(&s.config)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, Run(ctx, s.config)) })
	s.stop = func() {
		s.client.CloseIdleConnections()
		cancel()
		running.Wait()
	}
	t.Cleanup(func() {
		s.stop()
		if t.Failed() {
			t.Log(s.logged())
		}
	})
	return s
}

// restart stops the server and starts another on its folder.
func (s *testServer) restart() *testServer {
	s.stop()
	return start(s.t, func(c *Config) { c.Data, c.Broker = s.config.Data, s.config.Broker })
}

func (s *testServer) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

func (s *testServer) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

func (s *testServer) awaitLog(pattern *regexp.Regexp) []string {
	require.Eventually(s.t, func() bool { return pattern.MatchString(s.logged()) }, patience, tick)
	return pattern.FindStringSubmatch(s.logged())
}

type reply struct {
	status int
	body   string
	header http.Header
}

// open sends a request; headers are names and values in turn.
func (s *testServer) open(ctx context.Context, method, path, body string, headers ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	return s.client.Do(request)
}

func (s *testServer) send(method, path, body string, headers ...string) reply {
	s.t.Helper()
	response, err := s.open(s.t.Context(), method, path, body, headers...)
	require.NoError(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return reply{response.StatusCode, string(text), response.Header}
}

// must sends a request that has to succeed, and returns the body of its reply.
func (s *testServer) must(method, path, body string) string {
	s.t.Helper()
	got := s.send(method, path, body)
	require.Less(s.t, got.status, 300, "%s %s: %s", method, path, got.body)
	return got.body
}

type object = map[string]any

// define puts a function; extras are further names and values in turn.
func (s *testServer) define(id, script string, extras ...any) {
	s.t.Helper()
	definition := object{"id": id, "script": script}
	for i := 0; i < len(extras); i += 2 {
		definition[extras[i].(string)] = extras[i+1]
	}
	s.must("PUT", "/udf/javascript/"+id, toJSON(s.t, definition))
}

func toJSON(t testing.TB, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func fromJSON[T any](t require.TestingT, text string) (value T) {
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func errorKind(t require.TestingT, body string) string {
	return fromJSON[struct{ Error struct{ Kind string } }](t, body).Error.Kind
}
