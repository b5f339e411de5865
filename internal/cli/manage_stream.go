package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/denopool/denopool/internal/sql"
)

var (
	wholeStatement = regexp.MustCompile(`(?is)^(\s|--[^\n]*\n|/\*.*?\*/)*create\s+stream\s`)
	wordStart      = regexp.MustCompile(`\B[A-Z]`)
)

func (c *client) saveStream(how saving) *cobra.Command {
	var file string
	cmd := c.command(&cobra.Command{
		Use:   "stream (NAME DEFINITION | -f FILE)",
		Short: how.short + " stream",
		Long: how.short + ` stream. DEFINITION is what follows the name in a CREATE STREAM
statement. FILE holds the name and the definition, or the whole statement.`,
		Example: "  denopool " + how.verb + ` stream plates '() WITH (DATASOURCE="plant/plates", FORMAT="JSON")'`,
	}, func(cmd *cobra.Command, args []string) error {
		statement, err := streamStatement(args, file)
		if err != nil {
			return err
		}
		stream, err := sql.ParseStream(statement)
		if err != nil {
			return fmt.Errorf("%w\nin: %.500s", err, statement)
		}
		if err := c.save(cmd, how, streamResource, stream.Name, jsonObject{"sql": statement}); err != nil {
			return err
		}
		return printLine(cmd, "Stream %s is %s.", stream.Name, how.done)
	})
	cmd.Flags().StringVarP(&file, "file", "f", "", "read the stream from this `file`")
	return cmd
}

func streamStatement(args []string, file string) (string, error) {
	text := strings.Join(args, " ")
	switch {
	case file != "" && len(args) > 0:
		return "", usageErrorf("unexpected argument %q: the name belongs in the file", args[0])
	case file != "":
		content, err := readDefinition(file)
		if err != nil {
			return "", err
		}
		text = string(content)
	case !strings.ContainsAny(text, " ("):
		return "", usageErrorf("missing NAME and DEFINITION, or -f FILE")
	}
	text = strings.TrimSpace(text)
	if !wholeStatement.MatchString(text) {
		text = "create stream " + text
	}
	return text, nil
}

func (c *client) describeStream() *cobra.Command {
	return c.onNamed(streamResource, "Print a stream's fields and options", func(cmd *cobra.Command, name string) error {
		var stream struct {
			StreamFields []streamField
			Options      map[string]any
		}
		if err := c.get(cmd.Context(), streamResource.item(name), &stream); err != nil {
			return err
		}
		lines := []string{"Fields", strings.Repeat("-", 80)}
		for _, field := range stream.StreamFields {
			lines = append(lines, printable(field.Name)+"\t"+printable(string(field.FieldType)))
		}
		lines = append(lines, "")
		for _, key := range slices.Sorted(maps.Keys(stream.Options)) {
			option := strings.ToUpper(wordStart.ReplaceAllString(key, "_$0"))
			lines = append(lines, printable(fmt.Sprintf("%s: %v", option, stream.Options[key])))
		}
		return printLine(cmd, "%s", strings.Join(lines, "\n"))
	})
}

type streamField struct {
	Name      string
	FieldType fieldType
}

// fieldType is a type as a statement spells it. The server sends a name, or an object for arrays and structs.
type fieldType string

func (t *fieldType) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) == nil {
		return nil
	}
	var compound struct {
		Type        string
		ElementType fieldType
		Fields      []streamField
	}
	if err := json.Unmarshal(data, &compound); err != nil {
		return err
	}
	var fields []string
	for _, field := range compound.Fields {
		fields = append(fields, field.Name+" "+string(field.FieldType))
	}
	*t = fieldType(compound.Type + "(" + cmp.Or(string(compound.ElementType), strings.Join(fields, ", ")) + ")")
	return nil
}
