package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/nats-io/nats.go"
)

// roleVariable makes this program play a server in a process of its own, as denopool serve has.
const roleVariable = "BENCH_ROLE"

var roles = map[string]func(args []string) (greeting string, err error){
	"http": serveEcho,
	"nats": respondOverNATS,
}

// playRole prints the role's greeting once it is ready, and serves until standard input closes.
func playRole(role string, args []string) error {
	greeting, err := roles[role](args)
	if err != nil {
		return err
	}
	fmt.Println(greeting)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func (l *lab) startRole(role string, args ...string) (greeting string, err error) {
	cmd := exec.Command(must(os.Executable()), args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	c, err := l.start(cmd)
	if err != nil {
		return "", err
	}
	greeting, err = c.out.ReadString('\n')
	return strings.TrimSpace(greeting), c.explain(err)
}

func (l *lab) echoServer() (address string, err error) { return l.startRole("http") }

func serveEcho([]string) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	go func() {
		exit(1, http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(body) // the client checks what it gets
		})))
	}()
	return listener.Addr().String(), nil
}

// respondOverNATS answers "echo" with the request, and "goja.FUNC" from one goja runtime for each core.
func respondOverNATS(args []string) (string, error) {
	conn, err := nats.Connect(args[0])
	if err != nil {
		return "", err
	}
	respond := func(subject string, answer func([]byte) ([]byte, error)) {
		must(conn.QueueSubscribe(subject, "bench", func(request *nats.Msg) {
			reply, err := answer(request.Data)
			if err != nil {
				reply = []byte(err.Error())
			}
			exit(1, request.Respond(reply))
		}))
	}
	respond("echo", func(request []byte) ([]byte, error) { return request, nil })
	for _, w := range matrixWorkloads() {
		if strings.HasSuffix(w.name, " x1") {
			for range cores {
				respond("goja."+w.fn, must(gojaJSON(w)))
			}
		}
	}
	return "ready", conn.Flush()
}
