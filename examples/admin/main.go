// Command admin embeds a pool and serves its admin routes, so that
// `denopool workers` and Prometheus can see it. It keeps the pool busy with a
// quick function, a slow one and one that sometimes fails.
//
//	go run ./examples/admin &
//	denopool workers --watch
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/denopool/denopool/pool"
	"github.com/denopool/denopool/pool/admin"
)

const meter = `
export const celsius = (raw) => raw / 10 - 40;

export function decode(raw) {
  if (raw > 990) throw new RangeError("reading out of range: " + raw);
  return { raw, celsius: celsius(raw) };
}
`

const billing = `
export async function invoice(milliseconds) {
  await new Promise((done) => setTimeout(done, milliseconds));
  return "sent";
}
`

func main() {
	listen := flag.String("listen", "127.0.0.1:9081", "address of the admin routes")
	flag.Parse()
	if err := run(*listen); !errors.Is(err, http.ErrServerClosed) {
		log.Fatal(err)
	}
}

func run(address string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	p, err := pool.New(ctx, pool.Config{Modules: []pool.Module{
		{Name: "meter", Tenant: "plant", Source: meter},
		{Name: "billing", Tenant: "office", Source: billing},
	}})
	if err != nil {
		return err
	}
	defer p.Close()

	handler := admin.New(p, admin.Options{})
	defer handler.Close()
	server := &http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })

	go keepCalling(ctx, p.Func("meter", "celsius"), time.Millisecond)
	go keepCalling(ctx, p.Func("meter", "decode"), 5*time.Millisecond)
	go keepCalling(ctx, p.Func("billing", "invoice", pool.WithTimeout(900*time.Millisecond)), 50*time.Millisecond)

	return server.ListenAndServe()
}

// keepCalling ignores results and errors alike: they show in the statistics.
func keepCalling(ctx context.Context, fn pool.Func, pause time.Duration) {
	for ctx.Err() == nil {
		_, _ = pool.Call[any](ctx, fn, rand.IntN(1000))
		time.Sleep(pause)
	}
}
