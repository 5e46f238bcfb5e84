package webhook

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/weirmeter/weir/internal/bus"
)

const (
	// attemptTimeout is within bus.WebhookHold, so that no two senders work on one webhook.
	attemptTimeout = 15 * time.Second
	senders        = 4
	// minSecret is the specification's shortest secret, in bytes.
	minSecret = 24
)

// Config is the flags that say where webhooks go.
type Config struct {
	URL     string          `name:"url" placeholder:"URL" help:"Where to post webhooks (default: send none)."`
	Secret  string          `placeholder:"SECRET" help:"Signs webhooks: whsec_ and 24 or more random bytes in base64. Prefer the variable."`
	Retries []time.Duration `default:"5s,30s,5m,30m,2h,5h,10h,14h,20h,24h" placeholder:"DURATION" help:"The wait before each retry (default: ${default})."`
}

// A Sender delivers queued webhooks. Any number may run, in any processes.
type Sender struct {
	url     string
	retries []time.Duration
	signer  *standardwebhooks.Webhook
	client  http.Client
	bus     *bus.Bus
	log     zerolog.Logger
}

// NewSender checks the flags. Its errors quote neither the secret nor the URL, which may hold another.
func NewSender(c Config, b *bus.Bus, log zerolog.Logger) (*Sender, error) {
	if u, err := url.Parse(c.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("--webhook-url must be a URL that starts with https:// or http://")
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(c.Secret), "whsec_"))
	if err != nil || len(key) < minSecret {
		return nil, fmt.Errorf("WEIR_WEBHOOK_SECRET must be whsec_ and %d or more random bytes in base64: "+
			"make one with `echo whsec_$(openssl rand -base64 32)`", minSecret)
	}
	var total time.Duration
	for _, wait := range c.Retries {
		total += min(wait, bus.WebhookMemory)
	}
	if total > bus.WebhookMemory/3 || slices.ContainsFunc(c.Retries, func(d time.Duration) bool { return d <= 0 }) {
		return nil, errors.New("--webhook-retries must each be above 0, and add up to 30 days at most")
	}
	signer, err := standardwebhooks.NewWebhookRaw(key)
	return &Sender{url: c.URL, retries: c.Retries, signer: signer, bus: b, log: log, client: http.Client{
		Timeout: attemptTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, err
}

// Run delivers until ctx ends.
func (s *Sender) Run(ctx context.Context) error {
	defer s.client.CloseIdleConnections()
	var working sync.WaitGroup
	for range senders {
		working.Go(func() {
			for ctx.Err() == nil {
				if err := s.work(ctx); ctx.Err() == nil && s.bus.Connected() {
					s.log.Warn().Err(err).Msg("cannot work on webhooks; trying again")
				}
				select {
				case <-ctx.Done():
				case <-time.After(time.Second):
				}
			}
		})
	}
	working.Wait()
	return nil
}

// work takes one webhook at a time, until NATS fails.
func (s *Sender) work(ctx context.Context) error {
	queue, err := s.bus.WebhookQueue(ctx)
	for err == nil {
		err = s.next(ctx, queue)
	}
	return err
}

func (s *Sender) next(ctx context.Context, queue jetstream.Consumer) error {
	wait, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	batch, err := queue.Fetch(1, jetstream.FetchContext(wait))
	if err != nil {
		return err
	}
	for m := range batch.Messages() {
		return s.deliver(ctx, m)
	}
	if err := batch.Error(); !errors.Is(err, context.DeadlineExceeded) && err != nil {
		return err
	}
	return ctx.Err()
}

// deliver makes one attempt. After an error the webhook comes again, once its hold has run out.
func (s *Sender) deliver(ctx context.Context, m jetstream.Msg) error {
	meta, err := m.Metadata()
	if err != nil {
		return err
	}
	r, err := decodeRecord(m.Data())
	if err != nil {
		return err
	}
	failure := s.post(ctx, r.ID, r.Body)
	switch attempts := int(meta.NumDelivered); {
	case failure == nil:
		return m.Ack()
	case ctx.Err() != nil:
		return m.Nak()
	case attempts <= len(s.retries):
		s.log.Warn().Err(failure).Str("id", r.ID).Str("type", r.Type).Stringer("retry_in", s.retries[attempts-1]).Msg("a webhook failed")
		return m.NakWithDelay(s.retries[attempts-1])
	default:
		r.Time, r.Attempts, r.Cause = time.Now().UTC().Truncate(time.Second), attempts, failure.Error()
	}
	data, err := json.Marshal(r)
	if err == nil {
		err = s.bus.FailWebhook(ctx, r.ID, data)
	}
	if err != nil {
		return err
	}
	s.log.Error().Err(failure).Str("id", r.ID).Str("type", r.Type).Msg("gave up on a webhook: `weir webhooks` lists it")
	return m.Ack()
}

func (s *Sender) post(ctx context.Context, id string, body []byte) error {
	now := time.Now()
	signature, err := s.signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Weir")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	response, err := s.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection serves again
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %d", response.StatusCode)
	}
	return nil
}

func withoutURL(err error) error {
	if outer, ok := errors.AsType[*url.Error](err); ok {
		return outer.Err
	}
	return err
}
