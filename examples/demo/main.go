// Demo calls an async function, then runs a device's codec over a file of messages.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"log"
	"strings"

	"github.com/denopool/denopool/pool"
)

var (
	//go:embed calc.js
	calc string
	//go:embed codec.js
	codec string
	//go:embed messages.jsonl
	messages string
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	p, err := pool.New(ctx, pool.Config{Modules: []pool.Module{
		{Name: "calc", Filename: "calc.js", Source: calc},
		{Name: "codec", Filename: "codec.js", Source: codec},
	}})
	if err != nil {
		return err
	}
	defer p.Close()

	sum, err := pool.Call[int](ctx, p.Func("calc", "async_sum"), 1, 2)
	if err != nil {
		return err
	}
	fmt.Println("async_sum(1, 2) =", sum)

	var calls [][]any
	for line := range strings.Lines(messages) {
		calls = append(calls, []any{json.RawMessage(line)})
	}
	for i, result := range pool.Batch[json.RawMessage](ctx, p.Func("codec", "decodeUplink"), calls) {
		if result.Err != nil {
			return result.Err
		}
		fmt.Printf("message %d: %s\n", i+1, result.Value)
	}
	return nil
}
