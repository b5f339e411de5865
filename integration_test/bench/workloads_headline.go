package main

import (
	"encoding/json"
	"sync"
)

var (
	functionsScript = readScript("functions")
	featuresScript  = readScript("features")
)

type order struct {
	ID       string `json:"id"`
	PlacedAt string `json:"placedAt"`
	Customer struct {
		Name    string `json:"name"`
		Email   string `json:"email"`
		Country string `json:"country"`
	} `json:"customer"`
	Items []struct {
		SKU      string  `json:"sku"`
		Title    string  `json:"title"`
		Category string  `json:"category"`
		Price    float64 `json:"price"`
		Quantity int     `json:"quantity"`
	} `json:"items"`
}

type invoice struct {
	ID         string             `json:"id"`
	Customer   string             `json:"customer"`
	Domestic   bool               `json:"domestic"`
	Total      float64            `json:"total"`
	ByCategory map[string]float64 `json:"byCategory"`
	Lines      []struct {
		SKU    string  `json:"sku"`
		Amount float64 `json:"amount"`
	} `json:"lines"`
}

// headlineWorkloads gives the calls of calls.json, by function.
var headlineWorkloads = sync.OnceValue(func() map[string]*workload {
	var calls []struct {
		Func string
		Args json.RawMessage
	}
	must(0, json.Unmarshal(must(testdata.ReadFile("testdata/calls.json")), &calls))
	byName := map[string]*workload{}
	for _, call := range calls {
		byName[call.Func] = newWorkload(call.Func, functionsScript, call.Func, call.Args).answered()
	}
	withStructs[order, invoice](byName["transform"])
	return byName
})

func named(fn string) *workload { return headlineWorkloads()[fn] }

// feature gives a call to a function of features.js with one argument.
func feature(fn string, arg, want any) *workload {
	return newWorkload(fn, featuresScript, fn, must(json.Marshal([]any{arg}))).expecting(want)
}
