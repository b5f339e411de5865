package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	// requestTimeout leaves room for an import, which loads every script in it.
	requestTimeout = 5 * time.Minute
	// maxRefusalBytes is how much is shown of an error reply that is not ours, such as a proxy's page.
	maxRefusalBytes = 2000
)

// client talks to a running server. Its flags are the persistent flags of each client command.
type client struct {
	server    string
	token     string
	tokenFile string
	caFile    string

	base *url.URL
	http *http.Client
}

func (c *client) register(flags *pflag.FlagSet) {
	flags.StringVar(&c.server, "server", "http://127.0.0.1:9081", "`URL` of the server")
	flags.StringVar(&c.token, "token", "", "the server's bearer `token`; DENOPOOL_TOKEN keeps it out of the process list")
	flags.StringVar(&c.tokenFile, "token-file", "", "`file` that holds the token")
	flags.StringVar(&c.caFile, "tls-ca", "", "PEM `file` of the authority that signed the server's certificate")
}

// command makes cmd a client command: run is called with the client ready.
func (c *client) command(cmd *cobra.Command, run func(cmd *cobra.Command, args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := c.setUp(); err != nil {
			return usageError{err}
		}
		return run(cmd, args)
	}
	return cmd
}

func (c *client) setUp() error {
	address := c.server
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	var err error
	if c.base, err = url.Parse(address); err != nil || c.base.Host == "" || c.base.Scheme != "http" && c.base.Scheme != "https" {
		return errors.New("--server must be an http or https URL, such as http://127.0.0.1:9081")
	}
	if c.tokenFile != "" {
		token, err := readText(c.tokenFile)
		if err != nil {
			return fmt.Errorf("--token-file: %w", err)
		}
		c.token = string(token)
	}
	authorities, err := readAuthorities("--tls-ca", c.caFile)
	if err != nil {
		return err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if authorities != nil {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(authorities)
	}
	c.http = &http.Client{
		Transport: transport,
		Timeout:   requestTimeout,
		// A redirect turns a POST or DELETE into a GET, which would pass for success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return nil
}

// reply is a server's answer. It is also filled in when the server refuses.
type reply struct {
	header http.Header
	body   []byte
}

// refusalError is an answer other than success.
type refusalError struct {
	status  int
	message string
}

func (e refusalError) Error() string {
	if e.status == http.StatusUnauthorized {
		return "the server wants its token, and got none or a wrong one: give it with DENOPOOL_TOKEN or --token-file"
	}
	return e.message
}

// send makes one request. The path is already escaped; a body that is not nil is sent as JSON.
func (c *client) send(ctx context.Context, method, path string, body any) (reply, error) {
	var payload bytes.Buffer
	if body != nil {
		encoder := json.NewEncoder(&payload)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(body); err != nil {
			return reply{}, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.base.String(), "/")+path, &payload)
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token := strings.TrimSpace(c.token); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return reply{}, c.explain(errors.Unwrap(err))
	}
	defer response.Body.Close()
	answer := reply{header: response.Header}
	if answer.body, err = io.ReadAll(io.LimitReader(response.Body, maxFileBytes+1)); err != nil {
		return answer, c.explain(err)
	}
	if len(answer.body) > maxFileBytes {
		return answer, fmt.Errorf("the reply of %s is larger than %s", c.base.Redacted(), humanize.IBytes(maxFileBytes))
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return answer, c.refusal(response, answer.body)
	}
	return answer, nil
}

// get decodes the JSON at a path.
func (c *client) get(ctx context.Context, path string, into any) error {
	answer, err := c.send(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	return c.decode(answer, into)
}

func (c *client) decode(answer reply, into any) error {
	if err := json.Unmarshal(answer.body, into); err != nil {
		return fmt.Errorf("%s does not answer like a denopool server: %w", c.base.Redacted(), err)
	}
	return nil
}

func (c *client) explain(err error) error {
	hint := ""
	if errors.Is(err, syscall.ECONNREFUSED) {
		hint = ".\nStart one with 'denopool serve', or name another with --server."
	} else if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		hint = ".\nName the authority that signed its certificate with --tls-ca."
	}
	return fmt.Errorf("no answer from a server at %s: %w%s", c.base.Redacted(), err, hint)
}

func (c *client) refusal(response *http.Response, body []byte) error {
	var ours struct{ Message string }
	if json.Unmarshal(body, &ours) == nil && ours.Message != "" {
		return refusalError{response.StatusCode, ours.Message}
	}
	text := string(bytes.TrimSpace(body[:min(len(body), maxRefusalBytes)]))
	if response.StatusCode != http.StatusUnprocessableEntity {
		text = fmt.Sprintf("%s answered %s: %s", response.Request.URL.Redacted(), response.Status,
			cmp.Or(response.Header.Get("Location"), text))
	}
	return refusalError{response.StatusCode, text}
}

// printLine writes one result.
func printLine(cmd *cobra.Command, format string, args ...any) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), printableLines(fmt.Sprintf(format, args...)))
	return err
}

// printJSON writes one result as indented JSON.
func printJSON(cmd *cobra.Command, value any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return printLine(cmd, "%s", strings.TrimSpace(text.String()))
}
