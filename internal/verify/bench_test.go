package verify_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/billing/billingtest"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/internal/verify"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

// BenchmarkRebuildAndVerify starts with no rollups and every counter empty, which is the most that a rebuild can have
// to do. Each size needs its own run: give -benchtime 1x.
func BenchmarkRebuildAndVerify(b *testing.B) {
	for _, accounts := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(accounts, "_accounts_of_100_requests"), func(b *testing.B) {
			s := billingtest.Open(b, "plans: {p: {limits: [{name: monthly, cu: 1000000, per: month}]}}")
			c := verify.Checker{Ledger: s.Ledger, Bus: s.Bus, Mirror: s.Crowd(accounts, 100), Wait: time.Second}
			ctx, stop := context.WithCancel(b.Context())
			var reconciler sync.WaitGroup
			defer reconciler.Wait()
			defer stop()
			reconciler.Go(func() { _ = new(fleet.Reconciler).Run(ctx, s.Bus, zerolog.Nop()) })

			began := time.Now()
			rebuilt, err := c.Rebuild(ctx)
			expect.NoError(b, err)
			b.ReportMetric(time.Since(began).Seconds(), "s/rebuild")
			expect.Equal(b, "mended", len(rebuilt.Mended), accounts)

			began = time.Now()
			found, err := c.Verify(ctx)
			expect.NoError(b, err)
			b.ReportMetric(time.Since(began).Seconds(), "s/verify")
			expect.Equal(b, "differences", len(found.Differences)+len(found.Rollups), 0)
			b.ReportMetric(0, "ns/op")
		})
	}
}
