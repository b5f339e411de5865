package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
)

var matrixScript = readScript("matrix")

type (
	accessLog struct {
		Log string `json:"log"`
	}
	accessReport struct {
		Bytes  int      `json:"bytes"`
		Failed []string `json:"failed"`
		Masked string   `json:"masked"`
	}
	nameList struct {
		Characters int      `json:"characters"`
		Names      []string `json:"names"`
	}
	series struct {
		Weight  float64   `json:"weight"`
		Samples []float64 `json:"samples"`
	}
	smoothedSeries struct {
		Peak     float64   `json:"peak"`
		Smoothed []float64 `json:"smoothed"`
	}
	record struct {
		Prefix string             `json:"prefix"`
		Fields map[string]float64 `json:"fields"`
	}
	part struct {
		Name  string `json:"name"`
		Cost  int    `json:"cost"`
		Child *part  `json:"child,omitempty"`
	}
	frame struct {
		Checksum int64  `json:"checksum"`
		Data     []byte `json:"data"`
	}
	basket struct {
		Items []basketItem `json:"items"`
	}
	basketItem struct {
		SKU   string `json:"sku"`
		Cents int    `json:"cents"`
		Count int    `json:"count"`
	}
	bill struct {
		Amounts []int `json:"amounts"`
		Total   int   `json:"total"`
	}
)

// matrixWorkloads gives every function of matrix.js, with a small argument and with one ten times the size.
var matrixWorkloads = sync.OnceValue(func() []*workload {
	var all []*workload
	for _, scale := range []int{1, 10} {
		g := generator{rand.New(rand.NewPCG(1, uint64(scale)))}
		of := func(fn string, arg any) *workload {
			return newWorkload(fmt.Sprint(fn, " x", scale), matrixScript, fn, must(json.Marshal([]any{arg})))
		}

		binary := withStructs[[]byte, frame](of("binary", list(256*scale, func(int) int { return g.IntN(256) })).answered())
		binary.binary, binary.values = true, []any{binary.structs.arg}

		bad := g.basket(5 * scale)
		bad.Items[len(bad.Items)-1].Count = 0
		throws := withStructs[basket, bill](of("throws", bad))
		throws.throws = "count must be positive"

		all = append(all,
			withStructs[accessLog, accessReport](of("text", g.accessLog(5*scale)).answered()),
			withStructs[nameList, nameList](of("unicode", g.names(10*scale)).answered()),
			withStructs[series, smoothedSeries](of("numbers", series{0.2, list(100*scale, g.reading)}).answered()),
			withStructs[record, record](of("wide", g.record(40*scale)).answered()),
			withStructs[part, part](of("deep", g.part(8*scale)).answered()),
			binary,
			withStructs[basket, bill](of("awaits", g.basket(5*scale)).answered()),
			withStructs[basket, bill](of("logs", g.basket(2*scale)).answered()),
			throws,
		)
	}
	return all
})

type generator struct{ *rand.Rand }

func list[T any](n int, item func(i int) T) []T {
	items := make([]T, n)
	for i := range items {
		items[i] = item(i)
	}
	return items
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) reading(int) float64 { return float64(g.IntN(10_000)) / 100 }

func (g generator) accessLog(lines int) accessLog {
	return accessLog{strings.Join(list(lines, func(i int) string {
		return fmt.Sprintf(`192.0.2.%d - - [04/Mar/2026:10:15:%02d +0000] "%s /api/%s/%d?page=%d HTTP/1.1" %d %d`,
			g.IntN(256), i%60, g.pick("GET", "POST"), g.pick("orders", "users"), g.IntN(1e5), g.IntN(9), []int{404, 200, 200}[i%3], g.IntN(1e4))
	}), "\n")}
}

func (g generator) names(n int) nameList {
	word := func() string {
		return g.pick("Zürich", "façade", "Ελλάδα", "привет", "東京都", "서울", "مرحبا", "नमस्ते", "🌍🚀")
	}
	return nameList{Names: list(n, func(int) string { return " " + word() + " " + word() })}
}

func (g generator) record(fields int) record {
	r := record{"raw_", map[string]float64{}}
	for i := range fields {
		r.Fields[fmt.Sprint(g.pick("voltage", "current", "phase"), i)] = g.reading(i)
	}
	return r
}

func (g generator) part(depth int) *part {
	if depth == 0 {
		return nil
	}
	return &part{fmt.Sprint("part ", depth), g.IntN(1000), g.part(depth - 1)}
}

func (g generator) basket(items int) basket {
	return basket{list(items, func(int) basketItem {
		return basketItem{fmt.Sprint("AB-", g.IntN(1e4)), 1 + g.IntN(5000), 1 + g.IntN(5)}
	})}
}
