package stripe

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/weirmeter/weir/internal/bus"
)

// In seconds. Hours and days are UTC, and named by their starts.
const (
	hour = 60 * 60
	day  = 24 * hour
)

const progressVersion = 1

// An event is the change in one hour's usage since it was last sent.
type event struct {
	Identifier string `json:"identifier"`
	Customer   string `json:"customer"`
	Hour       int64  `json:"hour"`
	Value      int64  `json:"value"`
	// Since is the earliest that Stripe can have received it, and Last about the latest.
	Since time.Time `json:"since"`
	Last  time.Time `json:"last"`
}

// A progress is what one of Stripe's meters has of one account. An event is stored as pending before it is sent, so
// Stripe has what is sent, any part of what is pending, and nothing else.
type progress struct {
	Version int `json:"version"`
	// Customer is known to exist.
	Customer string `json:"customer"`
	// Former are the account's earlier customers, which have part of what is sent.
	Former []string `json:"former,omitempty"`
	// Sent is by hour, and by day for those that Stripe no longer accepts.
	Sent map[int64]int64 `json:"sent"`
	// Events counts those ever planned, which tells apart two that are otherwise alike.
	Events  int64   `json:"events"`
	Pending []event `json:"pending,omitempty"`
	// Restored names the last restore that Sent has caught up with.
	Restored time.Time `json:"restored,omitzero"`
	// Surplus is, by hour, the most of Sent that the ledger can have lost in a restore. It is never taken back.
	Surplus map[int64]int64 `json:"surplus,omitempty"`

	key      string
	revision uint64
}

// loadProgress finds it by Stripe's id of the meter, so a sandbox and live mode each have their own.
func loadProgress(ctx context.Context, store bus.Billing, meterID, account string) (*progress, error) {
	p := &progress{Version: progressVersion, Sent: map[int64]int64{}, key: "stripe." + digest(meterID, account)}
	value, revision, err := store.Get(ctx, p.key)
	if p.revision = revision; err != nil || revision == 0 {
		return p, err
	}
	p.Version = 0
	if err = json.Unmarshal(value, p); p.Version != progressVersion {
		return nil, fmt.Errorf("the record of what Stripe has is of version %d, and this release reads version %d", p.Version, progressVersion)
	}
	return p, err
}

func (p *progress) save(ctx context.Context, store bus.Billing) error {
	value, err := json.Marshal(p)
	if err == nil {
		p.revision, err = store.Swap(ctx, p.key, value, p.revision)
	}
	return err
}

// days sums what is sent by day, and folds together the hours of days that ended before forget.
func (p *progress) days(forget int64) map[int64]int64 {
	days := map[int64]int64{}
	for start, n := range p.Sent {
		days[start-start%day] += n
	}
	for start := range p.Sent {
		if midnight := start - start%day; start != midnight && midnight+day <= forget && len(p.Pending) == 0 {
			delete(p.Sent, start)
			p.Sent[midnight] = days[midnight]
		}
	}
	return days
}

func digest(parts ...any) string {
	text, _ := json.Marshal(parts) // They are strings and numbers.
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:16])
}
