package ingest

import (
	"context"
	"errors"
	"time"

	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/internal/watch"
	"github.com/weirmeter/weir/internal/webhook"
)

// WebhookFlags say where webhooks go, and when.
type WebhookFlags struct {
	webhook.Config `embed:""`
	watch.Alerts   `embed:""`
}

// startWatch starts the work behind spend limits and, given a URL, webhooks.
func (in *Ingest) startWatch(p *daemon.Process, f WebhookFlags) error {
	terms := billing.Follow(in.Registry.Mirror)
	c := watch.Config{Bus: in.Bus, Mirror: in.Registry.Mirror, Log: p.Log, Books: func(ctx context.Context) (*billing.Books, error) {
		l, err := in.Ledger(ctx)
		return &billing.Books{Ledger: l, Terms: terms, Now: time.Now}, err
	}}
	if f.URL != "" || f.Secret != "" {
		sender, err := webhook.NewSender(f.Config, in.Bus, p.Log)
		if err := errors.Join(err, f.Check()); err != nil {
			return err
		}
		c.Alerts = &f.Alerts
		p.Go("webhooks", sender.Run)
	}
	p.Go("watcher", func(ctx context.Context) error { return watch.Run(ctx, c) })
	return nil
}
