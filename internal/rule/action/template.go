package action

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"text/template"
	"text/template/parse"

	"github.com/Masterminds/sprig/v3"

	"github.com/denopool/denopool/internal/sql"
)

const urlEscaper = "escapeForURL"

// templateFunctions are eKuiper's, less those that reach the server's environment or the network.
var templateFunctions = sync.OnceValue(func() template.FuncMap {
	functions := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(functions, name)
	}
	functions["json"] = functions["toJson"]
	functions["base64"] = func(value any) string {
		switch value := value.(type) {
		case string:
			return base64.StdEncoding.EncodeToString([]byte(value))
		case []byte:
			return base64.StdEncoding.EncodeToString(value)
		}
		return base64.StdEncoding.EncodeToString(sql.AppendJSON(nil, value))
	}
	functions[urlEscaper] = func(value any) string {
		return strings.ReplaceAll(url.QueryEscape(fmt.Sprint(value)), "+", "%20")
	}
	return functions
})

func parseTemplate(name, text string) (*template.Template, error) {
	return template.New(name).Funcs(templateFunctions()).Parse(text)
}

// parseRoute returns nil for text with no template in it.
func parseRoute(name, text string) (*template.Template, error) {
	if !strings.Contains(text, "{{") {
		return nil, nil
	}
	return parseTemplate(name, text)
}

func expand(t *template.Template, data any) (string, error) {
	var text strings.Builder
	err := t.Execute(&text, data)
	return text.String(), err
}

// escapeForURL makes every value that a template prints one path segment or query value.
func escapeForURL(t *template.Template) {
	var visit func(*parse.ListNode)
	branch := func(node *parse.BranchNode) {
		visit(node.List)
		if node.ElseList != nil {
			visit(node.ElseList)
		}
	}
	visit = func(list *parse.ListNode) {
		for _, node := range list.Nodes {
			switch node := node.(type) {
			case *parse.IfNode:
				branch(&node.BranchNode)
			case *parse.RangeNode:
				branch(&node.BranchNode)
			case *parse.WithNode:
				branch(&node.BranchNode)
			case *parse.ActionNode:
				if pipe := node.Pipe; len(pipe.Decl) == 0 && pipe.Cmds[len(pipe.Cmds)-1].Args[0].String() != "urlquery" {
					escape := &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{parse.NewIdentifier(urlEscaper)}}
					pipe.Cmds = append(pipe.Cmds, escape)
				}
			}
		}
	}
	for _, defined := range t.Templates() {
		visit(defined.Root)
	}
}
