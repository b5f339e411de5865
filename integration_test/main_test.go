// Package integration_test tests the built binary and the library against
// real Deno and real brokers.
package integration_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// patience bounds every wait. It is long because only a failing test uses it up.
	patience     = 60 * time.Second
	pollInterval = 10 * time.Millisecond
)

var binaryDir string

func TestMain(m *testing.M) {
	var err error
	if binaryDir, err = os.MkdirTemp("", "denopool-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	_ = os.RemoveAll(binaryDir)
	os.Exit(code)
}

var buildBinary = sync.OnceValues(func() ([]byte, error) {
	return exec.CommandContext(context.Background(), "go", "build", "-o", binaryDir, "../cmd/denopool").CombinedOutput()
})

// binary returns the path of the denopool binary, which is built on first use.
func binary(t testing.TB) string {
	t.Helper()
	output, err := buildBinary()
	require.NoError(t, err, "%s", output)
	return filepath.Join(binaryDir, "denopool")
}

// command prepares a run of the binary that is killed when the test ends.
func command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary(t), args...)
	cmd.Env = os.Environ()
	return cmd
}

// outcome is what a finished run of the binary left behind.
type outcome struct {
	Stdout, Stderr string
	Code           int
}

// finish runs a prepared command to its end.
func finish(t testing.TB, cmd *exec.Cmd) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	require.NotNil(t, cmd.ProcessState, "%v", err)
	return outcome{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// denopool runs the binary with no input.
func denopool(t testing.TB, args ...string) outcome {
	t.Helper()
	return finish(t, command(t, args...))
}

// denopoolWithInput runs the binary with the given standard input.
func denopoolWithInput(t testing.TB, input string, args ...string) outcome {
	t.Helper()
	cmd := command(t, args...)
	cmd.Stdin = strings.NewReader(input)
	return finish(t, cmd)
}

// tempFile writes a file that lasts as long as the test and returns its path.
func tempFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// freeAddress returns a loopback host:port on which nothing listens.
func freeAddress(t testing.TB) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

// lockedBuffer collects a running process's output.
type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// served is a running `denopool serve`.
type served struct {
	URL  string
	Data string
	Log  *lockedBuffer
	Cmd  *exec.Cmd

	exited chan struct{}
}

// serve starts a server on a free port with an empty data folder, and waits until it is ready.
func serve(t testing.TB, flags ...string) *served {
	t.Helper()
	return serveFrom(t, t.TempDir(), flags...)
}

// serveFrom is serve with a given data folder, as after a restart.
func serveFrom(t testing.TB, data string, flags ...string) *served {
	t.Helper()
	address := freeAddress(t)
	s := &served{URL: "http://" + address, Data: data, Log: new(lockedBuffer), exited: make(chan struct{})}
	s.Cmd = command(t, append([]string{"serve", "--listen", address, "--data", data}, flags...)...)
	s.Cmd.Stdout, s.Cmd.Stderr = s.Log, s.Log
	require.NoError(t, s.Cmd.Start())
	go func() {
		_ = s.Cmd.Wait()
		close(s.exited)
	}()
	t.Cleanup(func() {
		<-s.exited
		if t.Failed() {
			t.Logf("log of %s:\n%s", s.URL, s.Log)
		}
	})

	deadline := time.After(patience)
	for {
		if status, _, _ := s.try(t.Context(), http.MethodGet, "/readyz", ""); status == http.StatusOK {
			return s
		}
		select {
		case <-s.exited:
			require.FailNow(t, "the server exited before it was ready")
		case <-deadline:
			require.FailNow(t, "the server did not become ready")
		case <-time.After(pollInterval):
		}
	}
}

// Stop sends SIGTERM and returns the exit code.
func (s *served) Stop(t testing.TB) int {
	t.Helper()
	require.NoError(t, s.Cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-s.exited:
	case <-time.After(patience):
		require.FailNow(t, "the server did not stop")
	}
	return s.Cmd.ProcessState.ExitCode()
}

// Kill is kill -9.
func (s *served) Kill(t testing.TB) {
	t.Helper()
	require.NoError(t, s.Cmd.Process.Kill())
	<-s.exited
}

// Request sends a request with a JSON body and returns the status and body of the reply.
func (s *served) Request(t testing.TB, method, path, body string) (int, string) {
	t.Helper()
	status, reply, err := s.try(t.Context(), method, path, body)
	require.NoError(t, err)
	return status, reply
}

// CLI runs a client command against this server.
func (s *served) CLI(t testing.TB, args ...string) outcome {
	t.Helper()
	return denopool(t, slices.Concat(args, []string{"--server", s.URL})...)
}

func (s *served) try(ctx context.Context, method, path, body string) (int, string, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return response.StatusCode, string(reply), err
}
