package quota_test

import (
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/expect"
)

func BenchmarkNearAmong10000Accounts(b *testing.B) {
	f := start(b)
	f.idle(10_000)
	for b.Loop() {
		_, total, err := f.reader.Near(b.Context(), time.Now(), decimal.Zero, 100)
		expect.NoError(b, err)
		expect.Equal(b, "quotas", total, 20_000)
	}
}
