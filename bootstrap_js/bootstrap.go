// Package bootstrap_js embeds the script that runs inside each worker. Its
// TypeScript source is in src; go generate bundles it into dist.
package bootstrap_js

import _ "embed"

//go:generate go run ./generate

// Stub is the worker's main module. It reads Main from standard input, which
// keeps the command line short and Main's imports under Deno's permission checks.
//
//go:embed dist/stub.js
var Stub string

// Main serves the host's frames.
//
//go:embed dist/main.js
var Main string

// Gateway makes the network requests of a worker that may make any.
//
//go:embed dist/gateway.js
var Gateway string
