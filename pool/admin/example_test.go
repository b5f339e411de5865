package admin_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/denopool/denopool/pool"
	"github.com/denopool/denopool/pool/admin"
)

// The routes can sit under a prefix, which `denopool workers --server` then includes.
func Example() {
	ctx := context.Background()
	p, err := pool.New(ctx, pool.Config{})
	if err != nil {
		panic(err)
	}
	defer p.Close()

	handler := admin.New(p, admin.Options{})
	defer handler.Close()
	mux := http.NewServeMux()
	mux.Handle("/pool/", http.StripPrefix("/pool", handler))

	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodGet, "/pool/readyz", nil))
	fmt.Print(reply.Code, " ", reply.Body)
	// Output: 200 {"status":"ok"}
}
