package settings

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// UnsupportedTLS lists the TLS settings of eKuiper that TLS lacks.
var UnsupportedTLS = []string{"decrypt"}

// TLS holds a connector's TLS settings. A Raw field is PEM, in base64 in JSON, and wins over its path.
type TLS struct {
	InsecureSkipVerify bool   `json:"insecureSkipVerify,omitempty"`
	RootCAPath         string `json:"rootCaPath,omitempty"`
	RootCARaw          []byte `json:"rootCARaw,omitempty"`
	CertificationPath  string `json:"certificationPath,omitempty"`
	CertificationRaw   []byte `json:"certificationRaw,omitempty"`
	PrivateKeyPath     string `json:"privateKeyPath,omitempty"`
	PrivateKeyRaw      []byte `json:"privateKeyRaw,omitempty"`
	MinVersion         string `json:"tlsMinVersion,omitempty"`
}

var tlsVersions = map[string]uint16{"": tls.VersionTLS12, "tls1.2": tls.VersionTLS12, "tls1.3": tls.VersionTLS13}

// Config reads the certificates.
func (t TLS) Config() (*tls.Config, error) {
	version, ok := tlsVersions[t.MinVersion]
	if !ok {
		return nil, fmt.Errorf("tlsMinVersion %q is not supported: use tls1.2 or tls1.3", t.MinVersion)
	}
	roots, rootsErr := pem("rootCaPath", t.RootCAPath, t.RootCARaw)
	certificate, certificateErr := pem("certificationPath", t.CertificationPath, t.CertificationRaw)
	key, keyErr := pem("privateKeyPath", t.PrivateKeyPath, t.PrivateKeyRaw)
	if err := errors.Join(rootsErr, certificateErr, keyErr); err != nil {
		return nil, err
	}
	config := &tls.Config{InsecureSkipVerify: t.InsecureSkipVerify, MinVersion: version}
	if roots != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, errors.New("the root CA holds no PEM certificate")
		}
	}
	if certificate != nil || key != nil {
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func pem(name, path string, raw []byte) ([]byte, error) {
	if len(raw) > 0 {
		return raw, nil
	}
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}
