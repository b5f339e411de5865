// Command generate bundles the bootstrap's TypeScript into dist. It runs in
// the bootstrap_js folder.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
)

func main() {
	files, err := bundle(".")
	if err != nil {
		log.Fatal(err)
	}
	for _, file := range files {
		if err := os.WriteFile(file.Path, file.Contents, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

func bundle(dir string) ([]api.OutputFile, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	result := api.Build(api.BuildOptions{
		AbsWorkingDir: dir,
		EntryPointsAdvanced: []api.EntryPoint{
			{InputPath: "src/stub.ts", OutputPath: "stub"},
			{InputPath: "src/main.ts", OutputPath: "main"},
			{InputPath: "src/net/gateway.ts", OutputPath: "gateway"},
		},
		Outdir:            "dist",
		Bundle:            true,
		External:          []string{"node:*"},
		Format:            api.FormatIIFE,
		Target:            api.ESNext,
		Banner:            map[string]string{"js": `"use strict";`},
		MinifyWhitespace:  true,
		MinifySyntax:      true,
		MinifyIdentifiers: true,
	})
	if len(result.Errors) > 0 {
		return nil, errors.New(strings.Join(api.FormatMessages(result.Errors, api.FormatMessagesOptions{}), ""))
	}
	return result.OutputFiles, nil
}
