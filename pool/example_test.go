package pool_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/denopool/denopool/pool"
)

func Example() {
	ctx := context.Background()
	p, err := pool.New(ctx, pool.Config{Modules: []pool.Module{
		{Name: "calc", Source: `export async function sum(a, b) { return a + b }`},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	sum := p.Func("calc", "sum", pool.WithTimeout(time.Second))
	fmt.Println(pool.Call[int](ctx, sum, 1, 2))
	// Output: 3 <nil>
}

// newPool starts a pool whose module "shop" is source.
func newPool(config pool.Config, source string) *pool.Pool {
	config.Modules = []pool.Module{{Name: "shop", Filename: "shop.js", Source: source}}
	p, err := pool.New(context.Background(), config)
	if err != nil {
		log.Fatal(err)
	}
	return p
}

func ExampleBatch() {
	ctx := context.Background()
	p := newPool(pool.Config{}, `function total(price, count) { return price * count }`)
	defer p.Close()

	for _, result := range pool.Batch[float64](ctx, p.Func("shop", "total"), [][]any{{2.5, 2}, {4, 3}}) {
		fmt.Println(result.Value, result.Err)
	}
	// Output:
	// 5 <nil>
	// 12 <nil>
}

func ExampleStream() {
	ctx := context.Background()
	p := newPool(pool.Config{}, `export async function* words(text) { yield* text.split(" ") }`)
	defer p.Close()

	for word, err := range pool.Stream[string](ctx, p.Func("shop", "words"), "ships today") {
		fmt.Println(word, err)
	}
	// Output:
	// ships <nil>
	// today <nil>
}

func ExampleRuntimeError() {
	ctx := context.Background()
	p := newPool(pool.Config{}, `function order() { throw Object.assign(new TypeError("no stock"), { code: "E42" }) }`)
	defer p.Close()

	_, err := pool.Call[any](ctx, p.Func("shop", "order"))
	if failure, ok := errors.AsType[*pool.RuntimeError](err); ok && errors.Is(err, pool.ErrThrown) {
		fmt.Println(failure.Name, failure.Message, failure.Fields["code"], failure.File, failure.Line)
	}
	// Output: TypeError no stock E42 shop.js 1
}

func ExampleHostFunc() {
	config := pool.Config{HostFuncs: map[string]pool.HostFunc{
		"stock": func(ctx context.Context, sku string) (int, error) {
			fmt.Println(pool.CallerOf(ctx).Module, "asks for", sku)
			return 7, nil
		},
	}}
	p := newPool(config, `function canShip(sku, count) { return stock(sku) >= count }`)
	defer p.Close()

	fmt.Println(pool.Call[bool](context.Background(), p.Func("shop", "canShip"), "A-1", 5))
	// Output:
	// shop asks for A-1
	// true <nil>
}

func ExamplePool_Cache() {
	p := newPool(pool.Config{}, `export default { convert(euros) { return euros * this.context.cache.get("rate") } }`)
	defer p.Close()

	if err := p.Cache("").Set("rate", 1.5, time.Hour); err != nil {
		fmt.Println(err)
	}
	fmt.Println(pool.Call[float64](context.Background(), p.Func("shop", "convert"), 10))
	// Output: 15 <nil>
}

func ExamplePool_Reserve() {
	ctx := context.Background()
	p := newPool(pool.Config{}, `let sum = 0; function add(n) { return sum += n }`)
	defer p.Close()

	worker, err := p.Reserve(ctx)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer worker.Release()
	fmt.Println(pool.Batch[int](ctx, worker.Func("shop", "add"), [][]any{{1}, {2}, {3}}))
	// Output: [{1 <nil>} {3 <nil>} {6 <nil>}]
}
