// Command denopool runs JavaScript functions in a pool of sandboxed Deno
// processes, serves them over HTTP and MQTT, and inspects a running pool.
package main

import (
	"os"

	"github.com/denopool/denopool/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
