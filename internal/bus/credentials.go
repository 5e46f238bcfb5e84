package bus

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"

	"github.com/nats-io/nats.go"

	"github.com/weirmeter/weir/internal/certs"
)

// Credentials name files, which are read again at each reconnection.
type Credentials struct {
	// CA holds the authorities to trust in place of the system's. With it, a server without TLS is refused.
	CA string
	// Cert and Key are the client's certificate.
	Cert, Key string
	// Creds holds a NATS user's JWT and seed.
	Creds string
}

// options reads each file once, so that a bad one is not taken for an absent server.
func (c Credentials) options() (options []nats.Option, err error) {
	if (c.Cert == "") != (c.Key == "") {
		return nil, errors.New("the client certificate and its key go together: give both")
	}
	var (
		roots nats.RootCAsHandler
		own   nats.TLSCertHandler
	)
	if c.CA != "" {
		roots = func() (*x509.CertPool, error) { return certs.Authorities(c.CA) }
	}
	if c.Cert != "" {
		own = func() (tls.Certificate, error) { return certs.Pair(c.Cert, c.Key) }
	}
	if roots != nil || own != nil {
		options = append(options, nats.ClientTLSConfig(own, roots))
	}
	if c.Creds != "" {
		options = append(options, nats.UserCredentials(c.Creds))
	}
	for _, apply := range options {
		if err := apply(new(nats.Options)); err != nil {
			return nil, fmt.Errorf("read the credentials: %w", err)
		}
	}
	return options, nil
}

// refused reports whether a server answered, and one side would not accept the other.
func refused(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	op, _ := errors.AsType[*net.OpError](err)
	alert := op != nil && op.Op == "remote error" // how crypto/tls reports the peer's refusal
	return untrusted || alert || errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrSecureConnWanted)
}
