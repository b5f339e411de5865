package value_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/protocol/value"
)

type benchItem struct {
	SKU      string  `json:"sku"`
	Title    string  `json:"title"`
	Category string  `json:"category"`
	Price    float64 `json:"price"`
	Quantity int     `json:"quantity"`
}

type benchOrder struct {
	ID       string            `json:"id"`
	Customer map[string]string `json:"customer"`
	Items    []benchItem       `json:"items"`
}

func benchValues(b *testing.B) map[string]any {
	order := benchOrder{ID: "ord-20931", Customer: map[string]string{"name": "Test Customer", "country": "DE"}}
	for i := range 7 {
		order.Items = append(order.Items, benchItem{fmt.Sprint("sku-", 1000+i), "Sample product number", "tools", float64(3674+i) / 100, i})
	}
	text, err := json.Marshal(order)
	require.NoError(b, err)
	var maps map[string]any
	require.NoError(b, json.Unmarshal(text, &maps))
	numbers := make([]float64, 1000)
	for i := range numbers {
		numbers[i] = float64(i*37) / 100
	}
	numbersText, err := json.Marshal(numbers)
	require.NoError(b, err)
	return map[string]any{
		"int": 7, "maps": maps, "structs": order, "json": json.RawMessage(text), "numbers": numbers,
		"jsonNumbers": json.RawMessage(numbersText), "text": strings.Repeat("Größe 日本語 ", 200),
	}
}

func BenchmarkAppendArgs(b *testing.B) {
	for name, v := range benchValues(b) {
		b.Run(name, func(b *testing.B) {
			var buf []byte
			var err error
			b.ReportAllocs()
			for args := []any{v}; b.Loop() && err == nil; {
				buf, err = value.AppendArgs(buf[:0], args, defaults)
			}
			require.NoError(b, err)
		})
	}
}

func BenchmarkDecode(b *testing.B) {
	for name, v := range benchValues(b) {
		b.Run(name, func(b *testing.B) {
			data, into := encode(b, v), reflect.New(reflect.TypeOf(v))
			var err error
			b.ReportAllocs()
			for b.Loop() && err == nil {
				into.Elem().SetZero()
				err = value.Decode(data, into.Interface(), defaults)
			}
			require.NoError(b, err)
		})
	}
}
