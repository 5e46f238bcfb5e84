// Package certstest makes certificates for tests.
package certstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/expect"
)

// Files name a new authority's certificate, and one that it signed for 127.0.0.1, as a server or a client.
type Files struct {
	CA, Cert, Key string
	// Client trusts that authority alone.
	Client *tls.Config
}

// New writes the files to a temporary folder.
func New(t testing.TB) Files {
	t.Helper()
	dir := t.TempDir()
	write := func(name, kind string, der []byte, err error) string {
		expect.NoError(t, err)
		path := filepath.Join(dir, name)
		expect.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	newKey := func() *ecdsa.PrivateKey {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		expect.NoError(t, err)
		return key
	}
	signer, key, end := newKey(), newKey(), time.Now().Add(time.Hour)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: end, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	f := Files{Client: &tls.Config{RootCAs: x509.NewCertPool()}}
	der, err := x509.CreateCertificate(rand.Reader, authority, authority, signer.Public(), signer)
	f.CA = write("ca.pem", "CERTIFICATE", der, err)
	authority, err = x509.ParseCertificate(der)
	expect.NoError(t, err)
	f.Client.RootCAs.AddCert(authority)

	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "weir"}, NotAfter: end, IPAddresses: []net.IP{{127, 0, 0, 1}}}
	der, err = x509.CreateCertificate(rand.Reader, leaf, authority, key.Public(), signer)
	f.Cert = write("cert.pem", "CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(key)
	f.Key = write("key.pem", "PRIVATE KEY", der, err)
	return f
}
