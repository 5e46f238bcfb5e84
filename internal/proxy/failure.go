package proxy

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/problem"
)

var (
	badGateway = problem.New(http.StatusBadGateway, "The upstream could not be reached, or gave no valid response.")
	timedOut   = problem.New(http.StatusGatewayTimeout, "The upstream did not respond in time.")
)

// fail answers a request that got no response. What the client caused is never a 5xx, which would be free.
func (p *Proxy) fail(w http.ResponseWriter, _ *http.Request, err error) {
	rl := w.(*relay)
	network, isNetwork := errors.AsType[*net.OpError](err)
	certificate, isCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	reached := !isCertificate && (!isNetwork || network.Op != "dial")
	switch {
	case rl.body.stalled.Load(): // which the server also takes for a hang-up
		problem.SlowBody.Write(w)
		return
	case reached && rl.client.Err() != nil:
		w.WriteHeader(decide.StatusAbandoned)
		return
	case rl.body.broken.Load():
		problem.BrokenBody.Write(w)
		return
	}

	// Other errors can quote the request or the response, and so a key.
	answer, cause := badGateway, "its response is not valid HTTP"
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		answer, cause = timedOut, "it timed out"
	}
	switch {
	case isNetwork:
		cause = network.Error()
	case isCertificate:
		cause = certificate.Error()
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		cause = "it closed the connection"
	case p.life.Err() != nil:
		cause = "the proxy is shutting down"
	}
	p.log.Warn().Str("upstream", p.upstream.Host).Str("cause", cause).Msg("no response from the upstream")
	answer.Write(w)
}
