package cli

import (
	"github.com/spf13/pflag"

	"github.com/denopool/denopool/internal/server/cluster"
)

// natsFlags are the flags of every command that connects to NATS.
type natsFlags struct{ cluster.Config }

func (f *natsFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.URL, "nats", "", "`URL` of the cluster's NATS servers, separated by commas; may carry user:password@ or token@")
	flags.StringVar(&f.Credentials, "nats-creds", "", "NATS credentials `file`")
	flags.StringVar(&f.NKey, "nats-nkey", "", "NATS nkey seed `file`")
	flags.StringVar(&f.CA, "nats-ca", "", "PEM `file` of the authority behind NATS's certificate")
	flags.StringVar(&f.Cert, "nats-cert", "", "PEM `file` of the client certificate for NATS")
	flags.StringVar(&f.Key, "nats-key", "", "PEM key `file` for --nats-cert")
}
