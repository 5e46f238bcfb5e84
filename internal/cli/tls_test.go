package cli_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/certs/certstest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/internal/service/edge"
	"github.com/weirmeter/weir/internal/service/servicetest"
)

func TestEverythingOverTLS(t *testing.T) {
	files, c := certstest.New(t), servicetest.Config(t, policy)
	certificate := daemon.Certificate{Cert: files.Cert, Key: files.Key}
	c.ListenTLS, c.APITLS, c.NATSListenTLS = certificate, certificate, certificate
	c.NATSListen, c.NATSClientCA = "127.0.0.1:0", files.CA
	c.ReadToken = "reader"
	w := servicetest.Up(t, c, zerolog.Nop())
	t.Setenv("WEIR_DATA", c.Data)

	weir(t, "policy show", "", 1, `(?s)cannot trust.*--ca`)
	weir(t, "policy show --api "+w.API, "", 1, "serves TLS: give --api https://")
	t.Setenv("WEIR_CA", files.CA)
	weir(t, "accounts create acme --plan pro --api "+w.API, "", 0, "")
	secret := weir(t, "keys create acme -q", "", 0, "")

	second := daemon.NewProcess(zerolog.Nop())
	defer second.Close()
	expect.NoError(t, second.ServeAPI("127.0.0.1:0", access.Tokens{}, daemon.Certificate{}))
	front, err := edge.Listen(second, "127.0.0.1:0", certificate)
	expect.NoError(t, err)
	gateways, err := edge.OpenGateways(second, edge.GatewayFlags{})
	expect.NoError(t, err)
	nats := daemon.NATSFlags{NATS: w.NATS, NATSToken: w.NATSToken}
	nats.CA, nats.Cert, nats.Key = files.CA, files.Cert, files.Key
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer upstream.Close()
	joined := edge.Start(second, edge.Config{NATSFlags: nats, Data: t.TempDir(), Upstream: upstream.URL}, front, gateways)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	expect.NoError(t, joined.Wait(ctx))

	client := http.Client{Transport: &http.Transport{TLSClientConfig: files.Client, ForceAttemptHTTP2: true}}
	defer client.CloseIdleConnections()
	for _, proxy := range []string{w.Proxy, front.Address} {
		request, err := http.NewRequest(http.MethodPost, "https://"+proxy, strings.NewReader("a body"))
		expect.NoError(t, err)
		request.Header.Set("X-API-Key", secret)
		response, err := client.Do(request)
		expect.NoError(t, err)
		expect.NoError(t, response.Body.Close())
		expect.Equal(t, "the answer", response.Proto+" "+response.Status, "HTTP/2.0 200 OK")
	}
	expect.Equal(t, "without TLS", w.Get("/", secret).Status, http.StatusBadRequest)
	expect.Eventually(t, "both are counted", func() bool { return strings.Contains(weir(t, "usage -o json", "", 0, ""), `"2"`) })
	weir(t, "export usage --admin-token reader", "", 0, "acme")
	weir(t, "keys create acme --admin-token reader", "", 1, "read token cannot")
}

func TestHalfOfTheTLSFlagsIsRefused(t *testing.T) {
	files := certstest.New(t)
	up := "up --listen 127.0.0.1:0 --api 127.0.0.1:0 --data " + t.TempDir()
	for flags, want := range map[string]string{
		" --listen-tls-key " + files.Key:                                 "--listen-tls-cert and --listen-tls-key go together",
		" --nats-listen 127.0.0.1:0 --nats-listen-client-ca " + files.CA: "needs --nats-listen-tls-cert",
	} {
		process := exec.CommandContext(t.Context(), os.Args[0], strings.Fields(up+flags)...)
		process.Env = append(os.Environ(), beWeir+"=1")
		output, _ := process.CombinedOutput()
		expect.Equal(t, "the exit status", process.ProcessState.ExitCode(), 1)
		expect.Contains(t, flags, string(output), want)
	}
}
