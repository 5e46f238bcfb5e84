package bus_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/certs"
	"github.com/weirmeter/weir/internal/certs/certstest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd"
	"github.com/weirmeter/weir/internal/natsd/natstest"
)

// outcome gives the error of connecting, which must come without waiting for a better server.
func outcome(t *testing.T, o bus.Options) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	b, err := bus.Connect(ctx, o)
	if expect.NoError(t, ctx.Err()); err != nil {
		return err.Error()
	}
	b.Close()
	return "connected"
}

func TestBothSidesOfTLSAreChecked(t *testing.T) {
	own, other := certstest.New(t), certstest.New(t)
	secure, err := certs.Server(own.Cert, own.Key, zerolog.Nop())
	expect.NoError(t, err)
	secure.ClientCAs, secure.ClientAuth = own.Client.RootCAs, tls.RequireAndVerifyClientCert
	s, err := natsd.Start(t.Context(), natsd.Options{Dir: t.TempDir(), Listen: "127.0.0.1:0", Token: "t", TLS: secure})
	expect.NoError(t, err)
	defer s.Close()
	right := bus.Credentials{CA: own.CA, Cert: own.Cert, Key: own.Key}
	for want, c := range map[string]bus.Credentials{
		"connected":            right,
		"unknown authority":    {CA: other.CA, Cert: own.Cert, Key: own.Key},
		"certificate required": {CA: own.CA},
		"give both":            {CA: own.CA, Cert: own.Cert},
		"does not match":       {CA: own.CA, Cert: own.Cert, Key: other.Key},
		"no such file":         {CA: own.CA + ".gone"},
	} {
		expect.Contains(t, fmt.Sprint(c), outcome(t, bus.Options{URL: s.URL(), Token: "t", Credentials: c}), want)
	}
	expect.Contains(t, "no token", outcome(t, bus.Options{URL: s.URL(), Credentials: right}), "Authorization Violation")
	plain := natstest.Start(t)
	expect.Contains(t, "a server without TLS", outcome(t, bus.Options{URL: plain.URL, Token: plain.Token, Credentials: right}), "secure connection not available")
}

func TestACredsFileSignsIn(t *testing.T) {
	key := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(kind)
		expect.NoError(t, err)
		public, err := pair.PublicKey()
		expect.NoError(t, err)
		return pair, public
	}
	sign := func(claims jwt.Claims, by nkeys.KeyPair) string {
		text, err := claims.Encode(by)
		expect.NoError(t, err)
		return text
	}
	operator, operatorID := key(nkeys.PrefixByteOperator)
	account, accountID := key(nkeys.PrefixByteAccount)
	user, userID := key(nkeys.PrefixByteUser)
	accounts := new(server.MemAccResolver)
	expect.NoError(t, accounts.Store(accountID, sign(jwt.NewAccountClaims(accountID), operator)))
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, TrustedKeys: []string{operatorID}, AccountResolver: accounts,
	})
	expect.NoError(t, err)
	s.Start()
	defer s.Shutdown()
	expect.Equal(t, "the server started", s.ReadyForConnections(time.Minute), true)

	seed, err := user.Seed()
	expect.NoError(t, err)
	text, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	expect.NoError(t, err)
	file := filepath.Join(t.TempDir(), "weir.creds")
	expect.NoError(t, os.WriteFile(file, text, 0o600))
	expect.Contains(t, "with it", outcome(t, bus.Options{URL: s.ClientURL(), Credentials: bus.Credentials{Creds: file}}), "connected")
	expect.Contains(t, "without it", outcome(t, bus.Options{URL: s.ClientURL()}), "Authorization Violation")
}
