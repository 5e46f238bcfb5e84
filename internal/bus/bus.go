// Package bus is Weir's use of NATS. It alone names subjects, streams and buckets.
package bus

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

const (
	// retryWait separates attempts to connect, and attempts at a call that found no server or no leader.
	retryWait = 100 * time.Millisecond
	// stallTimeout is how long a server may leave a write, a ping or a call unanswered.
	stallTimeout = 3 * time.Second
)

// Options configure a Bus.
type Options struct {
	// URL names one server, or several separated by commas. It may hold credentials, which are never logged.
	URL string
	// Token is presented unless the URL has credentials.
	Token string
	// Credentials are for TLS, and for a server that takes no token.
	Credentials Credentials
	// InProcess, if set, is used instead of URL and Credentials.
	InProcess nats.InProcessConnProvider
	// Name identifies the connection in the server's monitoring.
	Name string
	// NoWait makes Connect return even when no server answers, and connect in the background. A server that answers
	// and refuses the credentials is still an error.
	NoWait bool
	// MaxLogBytes is the size at which the log refuses batches. Setup applies it. By default a new log takes between a
	// quarter and a half of the server's free storage, and an existing one keeps its size.
	MaxLogBytes int64
	Log         zerolog.Logger
}

// A Bus is one connection to NATS. It reconnects for ever, and while it is away every publish fails at once instead of
// being delivered late. It is safe for concurrent use.
type Bus struct {
	nc          *nats.Conn
	js          jetstream.JetStream
	log         zerolog.Logger
	maxLogBytes int64
}

// Connect waits for a server until ctx ends, unless o.NoWait is set. ctx has no effect afterwards.
func Connect(ctx context.Context, o Options) (*Bus, error) {
	servers, err := o.servers()
	if err != nil {
		return nil, err
	}
	b := &Bus{log: o.Log.With().Str("nats", servers).Logger(), maxLogBytes: o.MaxLogBytes}
	if err := b.dial(ctx, o); err != nil {
		return nil, fmt.Errorf("connect to NATS at %s: %w", servers, err)
	}
	if b.js, err = jetstream.New(b.nc, jetstream.WithPublishAsyncTimeout(stallTimeout)); err != nil {
		b.nc.Close()
		return nil, err
	}
	return b, nil
}

func (b *Bus) dial(ctx context.Context, o Options) (err error) {
	options := []nats.Option{
		nats.Name(o.Name),
		nats.Token(o.Token),
		nats.InProcessServer(o.InProcess),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(retryWait),
		nats.ReconnectJitter(retryWait/4, retryWait),
		nats.ReconnectBufSize(-1),
		nats.PingInterval(stallTimeout / 3),
		nats.MaxPingsOutstanding(3),
		nats.FlusherTimeout(stallTimeout),
		nats.ReconnectOnFlusherError(),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { b.log.Warn().Err(err).Msg("lost NATS; reconnecting") }),
		nats.ReconnectHandler(func(*nats.Conn) { b.log.Info().Msg("reconnected to NATS") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if !errors.Is(err, nats.ErrSlowConsumer) { // Every subscriber repairs its own gaps.
				b.log.Error().Err(err).Msg("NATS reported an error")
			}
		}),
	}
	if o.InProcess == nil {
		credentials, err := o.Credentials.options()
		if err != nil {
			return err
		}
		options = append(options, credentials...)
	}
	for first := true; ; first = false {
		if b.nc, err = nats.Connect(o.URL, options...); err == nil || refused(err) {
			return err
		}
		if first {
			b.log.Warn().Err(err).Msg("NATS is not reachable; still trying")
		}
		if o.NoWait {
			connected := nats.ConnectHandler(func(*nats.Conn) { b.log.Info().Msg("connected to NATS") })
			b.nc, err = nats.Connect(o.URL, append(options, nats.RetryOnFailedConnect(true), connected)...)
			return err
		}
		if !Pause(ctx) {
			return errors.Join(err, ctx.Err())
		}
	}
}

// servers names the servers without their credentials. It also keeps from the client any URL whose parse error would
// quote them.
func (o Options) servers() (string, error) {
	if o.InProcess != nil {
		return "embedded", nil
	}
	var hosts []string
	for s := range strings.SplitSeq(o.URL, ",") {
		if s = strings.TrimSuffix(strings.TrimSpace(s), "/"); !strings.Contains(s, "://") {
			s = "nats://" + s
		}
		u, err := url.Parse(s)
		if err != nil || u.Host == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return "", errors.New("the NATS URL is not of the form nats://[USER:PASSWORD@]HOST:PORT, with any special characters percent-encoded")
		}
		if u.User == nil && len(hosts) == 0 && strings.Contains(o.URL, "@") {
			// This may be the first half of a password that holds a comma.
			return "", errors.New("in a list of NATS URLs with credentials the first must have them, with any commas percent-encoded")
		}
		hosts = append(hosts, u.Host)
	}
	return strings.Join(hosts, ","), nil
}

// Connected reports whether the connection is up. A stalled one counts as up for about four seconds.
func (b *Bus) Connected() bool { return b.nc.IsConnected() }

// Close sends what is buffered and ends the connection.
func (b *Bus) Close() { b.nc.Close() }

// Pause waits between two attempts at NATS, and reports whether to make the next.
func Pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retryWait):
		return true
	}
}
