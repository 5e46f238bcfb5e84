package ingest

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/api/billingapi"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/internal/stripe"
)

// BillingFlags are the flags for billing, of both ingest and `weir up`.
type BillingFlags struct {
	Stripe   stripe.Config `embed:"" prefix:"stripe-" group:"Stripe"`
	Webhooks WebhookFlags  `embed:"" prefix:"webhook-" group:"Webhooks"`
}

func (in *Ingest) startBilling(p *daemon.Process, f BillingFlags) error {
	if f.Stripe.Every != 0 || f.Stripe.Key != "" {
		if err := f.Stripe.Check(); err != nil {
			return err
		}
	}
	books := &billing.Books{Terms: billing.Follow(in.Registry.Mirror), Now: time.Now}
	closer, pusher := &billing.Closer{Books: books, Bus: in.Bus, Log: p.Log}, stripe.NewPusher(f.Stripe, books, in.Bus)
	ready := make(chan struct{}) // closed once books has its ledger
	p.Go("closer", func(ctx context.Context) (err error) {
		if books.Ledger, err = in.Ledger(ctx); err != nil {
			return err
		}
		close(ready)
		return (&billing.Sweeper{Closer: closer}).Run(ctx)
	})
	if f.Stripe.Every != 0 {
		p.Go("pusher", func(ctx context.Context) error {
			for daemon.Await(ctx, ready) == nil && ctx.Err() == nil {
				push(ctx, pusher, p.Log)
				select {
				case <-ctx.Done():
				case <-time.After(f.Stripe.Every):
				}
			}
			return ctx.Err()
		})
	}
	billingapi.Ingest{
		Closer: func(ctx context.Context) (*billing.Closer, error) { return closer, daemon.Await(ctx, ready) },
		Pusher: func(ctx context.Context) (*stripe.Pusher, error) { return pusher, daemon.Await(ctx, ready) },
	}.Mount(p.API)
	return nil
}

func push(ctx context.Context, pusher *stripe.Pusher, log zerolog.Logger) {
	report, err := pusher.Push(ctx, false)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		log.Error().Err(err).Int("sent", report.Sent).Msg("cannot push to Stripe; trying again at the next turn")
	case report.Unsent > 0:
		log.Warn().Int("sent", report.Sent).Int("unsent", report.Unsent).Msg("Stripe and the ledger differ: `weir push stripe --dry-run` says where")
	case report.Sent > 0:
		log.Info().Int("sent", report.Sent).Msg("pushed to Stripe")
	}
}
