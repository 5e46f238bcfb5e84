package service_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/rs/zerolog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/weirmeter/weir/internal/certs"
	"github.com/weirmeter/weir/internal/certs/certstest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/internal/service/servicetest"
)

// behindTLS returns a DSN that reaches the same engine, which has no TLS port, through a relay that has one.
func behindTLS(t *testing.T, dsn string, files certstest.Files) string {
	secure, err := certs.Server(files.Cert, files.Key, zerolog.Nop())
	expect.NoError(t, err)
	socket, err := tls.Listen("tcp", "127.0.0.1:0", secure)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	u, err := url.Parse(dsn)
	expect.NoError(t, err)
	engine := u.Host
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for client, err := socket.Accept(); err == nil; client, err = socket.Accept() {
			if server, err := net.Dial("tcp", engine); err == nil {
				go pipe(client, server)
				go pipe(server, client)
			}
		}
	}()
	u.Host = socket.Addr().String()
	return u.String()
}

func TestClickHouseAndTheRateLimitServiceOverTLS(t *testing.T) {
	files, c := certstest.New(t), servicetest.Config(t, perMonth("5"))
	c.ClickHouse, c.ClickHouseCA = behindTLS(t, c.ClickHouse, files), files.CA
	c.RLS, c.RLSTLS = "127.0.0.1:0", daemon.Certificate{Cert: files.Cert, Key: files.Key}
	w := servicetest.Up(t, c, zerolog.Nop())
	answers(t, w.Admin(http.MethodGet, "/v1/usage", ""), http.StatusOK)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := ledger.OpenTrusting(ctx, c.ClickHouse, certstest.New(t).CA, zerolog.Nop())
	expect.Contains(t, "with another authority", fmt.Sprint(err), "unknown authority")

	ask := func(transport credentials.TransportCredentials) error {
		conn, err := grpc.NewClient(w.RLS, grpc.WithTransportCredentials(transport))
		expect.NoError(t, err)
		defer conn.Close()
		_, err = rlsv3.NewRateLimitServiceClient(conn).ShouldRateLimit(ctx, &rlsv3.RateLimitRequest{})
		return err
	}
	expect.NoError(t, ask(credentials.NewTLS(files.Client)))
	expect.Contains(t, "without TLS", fmt.Sprint(ask(insecure.NewCredentials())), "Unavailable")
}
