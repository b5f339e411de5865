package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"time"
)

// An endpoint is a server with eKuiper's REST API: denopool serve, or eKuiper itself.
type endpoint struct {
	url     string
	address string // host:port; unknown for eKuiper
	pid     int
}

// serve starts denopool serve on a data folder, and waits until it is ready.
func (l *lab) serve(data string, flags ...string) (endpoint, error) {
	address, err := freeAddress()
	if err != nil {
		return endpoint{}, err
	}
	c, err := l.start(exec.Command(l.denopool, append([]string{"serve", "--listen", address, "--data", data}, flags...)...))
	if err != nil {
		return endpoint{}, err
	}
	e := endpoint{"http://" + address, address, c.Process.Pid}
	return e, c.explain(l.await(func() error { return e.request(http.MethodGet, "/readyz", nil) }))
}

func (l *lab) freshServer(flags ...string) (endpoint, error) {
	data, err := l.tempDir()
	if err != nil {
		return endpoint{}, err
	}
	return l.serve(data, flags...)
}

func (l *lab) sharedServer(flags ...string) (endpoint, error) {
	return shared(l, fmt.Sprint("serve", flags), func() (endpoint, error) { return l.freshServer(flags...) })
}

var restClient = http.Client{Timeout: patience}

func (e endpoint) request(method, path string, body any) error {
	request, err := http.NewRequest(method, e.url+path, bytes.NewReader(must(json.Marshal(body))))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := restClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	return err
}

// define registers the workload's function under its own name, once for each suite.
func (l *lab) define(e endpoint, w *workload) error {
	_, err := shared(l, e.url+"/"+w.fn, func() (bool, error) {
		return true, e.request(http.MethodPut, "/udf/javascript/"+w.fn, map[string]any{"id": w.fn, "script": w.script.source})
	})
	return err
}

// httpRate posts the body to each path in turn, over a crowd of connections. Its requests are written in
// advance, so that the client takes little of the machine.
func (l *lab) httpRate(address string, paths []string, body []byte, newCheck func() func([]byte, error) error) (float64, error) {
	l = l.scoped()
	defer l.cleanUp()
	requests := list(len(paths), func(i int) []byte {
		return fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
			paths[i], address, len(body), body)
	})
	return l.rate(crowd, func(turn int) (step, error) {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return nil, err
		}
		l.onClose(func() { conn.Close() })
		reader, check := bufio.NewReader(conn), newCheck()
		var answer bytes.Buffer
		return func() (int, error) {
			turn++
			if _, err := conn.Write(requests[turn%len(requests)]); err != nil {
				return 0, err
			}
			response, err := http.ReadResponse(reader, nil)
			if err != nil {
				return 0, err
			}
			defer response.Body.Close()
			answer.Reset()
			_, err = answer.ReadFrom(response.Body)
			return 1, check(answer.Bytes(), err)
		}, conn.SetDeadline(time.Now().Add(patience + 2*l.span))
	})
}

// resultCheck judges one caller's answers from denopool serve.
func (w *workload) resultCheck() func([]byte, error) error {
	return (&jsonChecker{workload: w, field: "result"}).check
}

// echoCheck judges answers that must repeat the arguments.
func (w *workload) echoCheck() func([]byte, error) error {
	return func(answer []byte, err error) error {
		if err == nil && !bytes.Equal(answer, w.list) {
			return fmt.Errorf("wrong echo: %.200q", answer)
		}
		return err
	}
}

func httpCalls(w *workload) meter {
	return meter{"denopool", w.name + " HTTP", perSecond, func(l *lab) (float64, error) {
		e, err := l.sharedServer()
		if err == nil {
			err = l.define(e, w)
		}
		if err != nil {
			return 0, err
		}
		return l.httpRate(e.address, []string{"/call/" + w.fn}, w.list, w.resultCheck)
	}}
}

func httpEcho(w *workload) meter {
	return meter{"bare Go handler", w.name, perSecond, func(l *lab) (float64, error) {
		address, err := shared(l, "echo server", l.echoServer)
		if err != nil {
			return 0, err
		}
		return l.httpRate(address, []string{"/"}, w.list, w.echoCheck)
	}}
}
