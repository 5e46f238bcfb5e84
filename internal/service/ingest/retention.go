package ingest

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/ledger"
)

const (
	expireEvery = time.Hour
	// expirySlack lets an event or a void that was accepted at the edge of retention reach the ledger first.
	expirySlack = 24 * time.Hour
)

// expire applies the retention until ctx ends.
func (in *Ingest) expire(ctx context.Context, log zerolog.Logger, wanted time.Duration) {
	for tick := time.Tick(expireEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		// A meter that this process has not heard of would be left out of the freeze.
		err := in.Registry.Sync(ctx)
		if rules := in.Registry.Policy(); err == nil {
			err = in.ledger.Expire(ctx, time.Now().Add(-ledger.Retention(wanted, rules)-expirySlack), ledger.MetersOf(rules))
		}
		if err != nil && ctx.Err() == nil {
			log.Warn().Err(err).Msg("cannot expire old events; trying again in an hour")
		}
	}
}
