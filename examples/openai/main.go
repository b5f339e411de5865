// Openai streams a chat completion through the openai SDK, from a local mock
// server that is the only address the script may reach.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/denopool/denopool/pool"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: openai BUNDLE")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, bundlePath string) error {
	source, err := os.ReadFile(bundlePath)
	if err != nil {
		return err
	}
	allowed, other := httptest.NewServer(http.HandlerFunc(mockChat)), httptest.NewServer(http.HandlerFunc(mockChat))
	defer allowed.Close()
	defer other.Close()

	p, err := pool.New(ctx, pool.Config{
		Network: pool.Allow(allowed.Listener.Addr().String()),
		Modules: []pool.Module{{Name: "chat", Source: string(source)}},
	})
	if err != nil {
		return err
	}
	defer p.Close()

	for _, server := range []*httptest.Server{allowed, other} {
		for token, err := range pool.Stream[string](ctx, p.Func("chat", "tokens"), server.URL, "Say hello") {
			switch {
			case errors.Is(err, pool.ErrDenied):
				fmt.Println("the other server is denied")
			case err != nil:
				return err
			default:
				fmt.Printf("token %q\n", token)
			}
		}
	}
	return nil
}

// mockChat answers in server-sent events, as the chat completions API does.
func mockChat(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, token := range []string{"Hello", " from", " the mock"} {
		fmt.Fprintf(w, "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":%q}}]}\n\n", token)
		_ = http.NewResponseController(w).Flush()
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}
