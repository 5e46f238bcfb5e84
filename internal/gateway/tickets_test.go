package gateway

import (
	"net/http"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/enforcer"
	"github.com/weirmeter/weir/pkg/policy"
)

func TestTicketsAreBounded(t *testing.T) {
	rules, err := policy.Parse("test.yaml", []byte("plans: {p: {limits: [{name: l, requests: 3, per: 1h}]}}"))
	expect.NoError(t, err)
	e, err := enforcer.New(t.Context(), enforcer.Config{DataDir: t.TempDir(), Policy: rules, Keys: map[string]enforcer.Identity{"k": {Account: "a", Plan: "p"}}})
	expect.NoError(t, err)
	defer e.Close()
	g := New(decide.Behind(e.Middleware(nil)), zerolog.Nop())
	defer g.Close()
	g.tickets.most = 2
	ask := func(want int) string {
		t.Helper()
		a := g.Decide(t.Context(), &Question{Asker: new(Asker), Key: "k", SettleWithin: time.Hour}, http.Header{})
		expect.Equal(t, "the status", a.Status, want)
		return a.Ticket
	}
	first, second := ask(200), ask(200)
	ask(503)
	expect.Equal(t, "settling", g.Settle(first, 200, ""), nil)
	ask(200) // the 503 took nothing of the limit
	expect.Equal(t, "settling", g.Settle(second, 200, ""), nil)
	ask(429)
	ask(429) // nor a refusal any room

	g.tickets.issued += remembered
	expect.Equal(t, "a ticket too old to remember", g.Settle(first, 200, ""), lapsedTicket)
}
