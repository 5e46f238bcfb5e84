package accounts_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/pkg/policy"
)

func TestTopUps(t *testing.T) {
	const source = `
meters: {tokens: {event: request, sum: n, decimals: 6}, logins: {event: login}, users: {event: login, unique: u}}
plans:
  open: {}
  included: {price: {currency: USD, charges: [{meter: cu, included: 5, unit: 1}, {meter: logins, unit: 1}]}}
`
	s := natstest.Start(t)
	var registries [2]*accounts.Registry
	for i := range registries {
		r, err := accounts.OpenRegistry(t.Context(), s.Connect(), zerolog.Nop())
		expect.NoError(t, err)
		t.Cleanup(r.Close)
		registries[i] = r
	}
	r := registries[0]
	apply := func(source string) error {
		p, err := policy.Parse("policy", []byte(source))
		expect.NoError(t, err)
		_, _, err = r.SetPolicy(t.Context(), p)
		return err
	}
	expect.NoError(t, apply(source))
	put(t, r, accounts.Patch{ID: "acme", Plan: "open"})
	put(t, r, accounts.Patch{ID: "other", Plan: "included"})

	var racing sync.WaitGroup
	for _, r := range registries {
		racing.Go(func() {
			for i := range 5 {
				_, _, err := r.AddCredits(t.Context(), "acme", accounts.TopUp{ID: fmt.Sprint(i), Meter: "tokens", Amount: 10})
				expect.Equal(t, "a top-up's error", err, nil)
			}
		})
	}
	racing.Wait()
	put(t, r, accounts.Patch{ID: "acme", Timezone: "Asia/Seoul"})
	purse := mirror(t, s.Connect()).Account("acme").PursesAt(time.Time{})[0]
	expect.Equal(t, "added", purse.Added, 50)
	expect.Equal(t, "spending", purse.SpendingOn(r.Policy().Plans["open"], r.Policy().Credit("tokens")), accounts.Alone)

	for _, c := range []struct {
		account string
		up      accounts.TopUp
		kind    error
		cause   string
	}{
		{"acme", accounts.TopUp{ID: "0", Meter: "cu", Amount: 10}, accounts.ErrConflict, "already added 10 tokens"},
		{"acme", accounts.TopUp{ID: "x", Meter: "users", Amount: 1}, accounts.ErrInvalid, "no credits for"},
		{"other", accounts.TopUp{ID: "x", Meter: "logins", Amount: 1}, accounts.ErrConflict, "reads outside events"},
		{"acme", accounts.TopUp{ID: "x", Meter: "tokens", Amount: 1e9}, accounts.ErrInvalid, "has 50 already"},
		{"acme", accounts.TopUp{ID: "x", Meter: "cu", Amount: -1}, accounts.ErrInvalid, "1 or more"},
		{"acme", accounts.TopUp{Meter: "cu", Amount: 1}, accounts.ErrInvalid, "needs an id"},
		{"nobody", accounts.TopUp{ID: "x", Meter: "cu", Amount: 1}, accounts.ErrNotFound, "no account"},
		{"other", accounts.TopUp{ID: "x", Meter: "cu", Amount: 1}, accounts.ErrConflict, "pay for what is free"},
	} {
		if _, _, err := r.AddCredits(t.Context(), c.account, c.up); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v", c.cause, err)
		}
	}
	expect.Contains(t, "other decimals", fmt.Sprint(apply(strings.Replace(source, "decimals: 6", "decimals: 0", 1))), "must stay 6")
}
