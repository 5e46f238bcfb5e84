package daemon

import (
	"crypto/tls"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/certs"
)

// A Certificate is the two flags that turn one listener's TLS on. Embed it with the prefix LISTENER-tls-.
type Certificate struct {
	Cert string `group:"TLS" placeholder:"FILE" help:"The listener's certificate chain, in PEM. It then serves only TLS."`
	Key  string `group:"TLS" placeholder:"FILE" help:"That certificate's private key."`
}

// URL is that of an HTTP listener at address.
func (c Certificate) URL(address string) string {
	if c.Cert == "" {
		return "http://" + address
	}
	return "https://" + address
}

// Load returns nil if the listener, named as its flag is, has no certificate.
func (c Certificate) Load(listener string, log zerolog.Logger) (*tls.Config, error) {
	switch {
	case c == Certificate{}:
		return nil, nil
	case c.Cert == "" || c.Key == "":
		return nil, fmt.Errorf("--%[1]s-tls-cert and --%[1]s-tls-key go together: give both", listener)
	}
	config, err := certs.Server(c.Cert, c.Key, log)
	if err != nil {
		return nil, fmt.Errorf("--%[1]s-tls-cert and --%[1]s-tls-key: %[2]w", listener, err)
	}
	return config, nil
}
