package cli

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/denopool/denopool/internal/gather"
	"github.com/denopool/denopool/internal/rule"
	"github.com/denopool/denopool/internal/server"
)

const minSpoolSize = 1 << 20

type serveFlags struct {
	pool            poolFlags
	nats            natsFlags
	server          server.Config
	tokenFile       string
	tlsCert, tlsKey string
	spoolSize       string
}

func newServeCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve script functions over HTTP and NATS, and run SQL rules over MQTT",
		Long: `Serve script functions over HTTP, and run SQL rules over MQTT. Functions, streams
and rules are managed through eKuiper's REST API, and kept under --data. With
--nats they are shared by every node, and calls are answered over NATS too.

Whoever reaches the API can run code, so an address other than loopback needs a
token. SIGTERM finishes the calls under way, then exits.`,
		Example: `  denopool serve --data /var/lib/denopool
  DENOPOOL_TOKEN=... denopool serve --listen :9081 --tls-cert cert.pem --tls-key key.pem
  denopool serve --nats nats://127.0.0.1:4222`,
		Args: namedArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			log := gather.NewWriter(cmd.ErrOrStderr())
			defer log.Close()
			config, err := flags.config(log)
			if err != nil {
				return err
			}
			// Not an error: Kubernetes sets such variables for a service named denopool.
			if names := strayVariables(cmd.Flags()); len(names) > 0 {
				config.Pool.Logger.Warn("ignoring variables that are no setting of serve: see serve --help", "names", strings.Join(names, " "))
			}
			switch err = server.Run(cmd.Context(), config); {
			case errors.Is(err, server.ErrNeedsToken):
				return usageErrorf("%v: set DENOPOOL_TOKEN or --token-file", err)
			case errors.Is(err, context.Canceled):
				return nil // told to stop while starting
			}
			return err
		},
	}
	flags.register(cmd.Flags())
	return cmd
}

func (f *serveFlags) register(flags *pflag.FlagSet) {
	f.pool.register(flags, hclog.Info)
	f.nats.register(flags)
	flags.StringVar(&f.server.Listen, "listen", "127.0.0.1:9081", "`address` to serve HTTP on")
	flags.StringVar(&f.server.Data, "data", "denopool-data", "`folder` for definitions, rules' spools and backups")
	flags.StringVar(&f.server.Broker, "broker", "tcp://127.0.0.1:1883", "`URL` of the MQTT broker that streams read by default")
	flags.StringVar(&f.server.Token, "token", "", "bearer `token` that clients must send (safer as DENOPOOL_TOKEN)")
	flags.StringVar(&f.tokenFile, "token-file", "", "read the token from this `file`")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "serve HTTPS with this PEM certificate `file`")
	flags.StringVar(&f.tlsKey, "tls-key", "", "PEM key `file` for --tls-cert")
	flags.StringVar(&f.spoolSize, "spool-size", "1GiB", "disk for each rule's undelivered rows, as a `size`")
	flags.DurationVar(&f.server.DrainTimeout, "drain-timeout", time.Minute, "how long a stop waits for the calls under way")
	flags.IntVar(&f.server.Replicas, "nats-replicas", 1, "keep `N` copies of the bucket, if this node creates it")
}

func (f *serveFlags) config(logOutput io.Writer) (config server.Config, err error) {
	config = f.server
	config.NATS = f.nats.Config
	if config.Pool, err = f.pool.config(logOutput); err != nil {
		return config, err
	}
	var tokenErr, tlsErr, spoolErr error
	config.Token, tokenErr = f.token()
	config.Certificate, tlsErr = f.certificate()
	config.SpoolBytes, spoolErr = f.spoolBytes()
	if err := errors.Join(tokenErr, tlsErr, spoolErr, f.checkBroker()); err != nil {
		return config, usageError{err}
	}
	return config, nil
}

func (f *serveFlags) checkBroker() error {
	settings, _ := json.Marshal(map[string]string{"server": f.server.Broker})
	if err := rule.CheckSettings(rule.SourceSettings, "mqtt", settings); err != nil {
		return fmt.Errorf("--broker: %w", err)
	}
	return nil
}

func (f *serveFlags) token() (string, error) {
	if f.tokenFile == "" {
		return strings.TrimSpace(f.server.Token), nil
	}
	if f.server.Token != "" {
		return "", errors.New("give a token or --token-file, not both")
	}
	text, err := readText(f.tokenFile)
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	words := strings.Fields(string(text))
	if len(words) != 1 {
		return "", fmt.Errorf("--token-file: %s must hold the token and nothing else", f.tokenFile)
	}
	return words[0], nil
}

func (f *serveFlags) certificate() (*tls.Certificate, error) {
	if f.tlsCert == "" && f.tlsKey == "" {
		return nil, nil
	}
	if f.tlsCert == "" || f.tlsKey == "" {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	certificate, err := tls.LoadX509KeyPair(f.tlsCert, f.tlsKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &certificate, nil
}

func (f *serveFlags) spoolBytes() (int64, error) {
	size, err := humanize.ParseBytes(f.spoolSize)
	if err != nil || size < minSpoolSize || size > math.MaxInt64 {
		return 0, fmt.Errorf("--spool-size is %q: it must be a size of at least %s, such as 1GiB", f.spoolSize, humanize.IBytes(minSpoolSize))
	}
	return int64(size), nil
}
