// Package certs turns PEM files into TLS configurations.
package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// rereadEvery is how long a server goes on presenting a certificate after its files have changed.
const rereadEvery = time.Minute

// read drops a byte-order mark, which would hide the file's first block.
func read(file string) ([]byte, error) {
	text, err := os.ReadFile(file)
	return bytes.TrimPrefix(text, []byte("\uFEFF")), err
}

// Pair reads a certificate chain and its private key.
func Pair(certFile, keyFile string) (tls.Certificate, error) {
	chain, chainErr := read(certFile)
	key, keyErr := read(keyFile)
	if err := cmp.Or(chainErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(chain, key)
}

// Authorities reads the certificates that a peer's must chain to.
func Authorities(file string) (*x509.CertPool, error) {
	text, err := read(file)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", file)
	}
	return pool, nil
}

// Server presents the certificate in the files, and follows its renewals.
func Server(certFile, keyFile string, log zerolog.Logger) (*tls.Config, error) {
	current, err := Pair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	readAt := time.Now()
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(readAt) >= rereadEvery {
			readAt = time.Now()
			// A renewal may have written only one of the two files so far.
			if renewed, err := Pair(certFile, keyFile); err != nil {
				log.Warn().Err(err).Str("file", certFile).Msg("cannot read the certificate again; presenting the earlier one")
			} else {
				current = renewed
			}
		}
		return new(current), nil
	}}, nil
}
