package access_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd/natstest"
)

func TestCallers(t *testing.T) {
	f := startFleet(t)
	second, rotated := f.query(adminToken), f.query("a-new-admin-token")
	is := func(p program, call string, h headers, status int, want string) string {
		t.Helper()
		got := p.send(call, "", h)
		if got.Status != status || !strings.Contains(got.Body, want) {
			t.Errorf("%s: got %d %.400s, want %d with %s", call, got.Status, got.Body, status, want)
		}
		return got.Body
	}

	// A customer sees its own account and no other.
	f.Get("/dear", "secret-of-acme")
	for range 3 {
		f.Get("/cheap", "secret-of-globex")
	}
	expect.Eventually(t, "the ledger and the counters have the requests", func() bool {
		return strings.Contains(f.Admin(http.MethodGet, "/v1/usage?meter=cu", "").Body, `"80"`) &&
			strings.Contains(f.Admin(http.MethodGet, "/v1/accounts/globex/quota", "").Body, `"used":"3"`)
	})
	link := bearer(f.up.link("globex", "1h"))
	for _, h := range []headers{link, bearer("secret-of-globex")} {
		is(second, "GET /v1/me", h, 200, `"account":"globex","plan":"pro"`)
		is(second, "GET /v1/me/usage?meter=cu", h, 200, `"value":"3"`)
		is(second, "GET /v1/me/usage?group_by=status,method", h, 200, `{"method":"GET","status":"200"},"value":"3"}]`)
		for _, wider := range []string{"account=acme", "account=", "filter=account:acme", "group_by=account", "meter=margin", "meter=shadowed", "tz=UTC%26account=acme"} {
			is(second, "GET /v1/me/usage?"+wider, h, 422, "")
		}
		quota := is(second, "GET /v1/me/quota", h, 200, `"limit":"1000","used":"3"`)
		spend := strings.Count(quota, `"name":"cap"`)
		expect.Equal(t, "the spend limit is shown", spend == 1, h[1] == link[1])
		if strings.Count(quota, `"used"`) != 1+spend || !strings.Contains(quota, "everyone") || strings.Contains(quota, "experiment") {
			t.Errorf("the quota tells of shared counters or shadow limits: %s", quota)
		}
	}
	is(second, "GET /v1/me/statement", link, 200, `"total":"3.00"`)
	is(second, "GET /v1/me/statement", bearer("secret-of-globex"), 403, "ask for a link")
	for _, id := range []string{"acme%2F..%2Facme", "x%26account=acme", "acme%3F"} {
		odd := bearer(f.up.link(id, "1h"))
		is(second, "GET /v1/me/usage", odd, 200, `"value":"0"`)
		is(second, "GET /v1/me/quota", odd, 404, "")
		is(second, "GET /v1/me/statement", odd, 404, "")
	}

	// Sessions and links work in every process, until the token changes.
	admin, reader := f.up.logIn(adminToken), f.up.logIn(readToken)
	is(second, "GET /v1/keys?account=acme", admin, 200, `"account":"acme"`)
	key, _ := second.made("POST /v1/keys", `{"account":"acme"}`, admin)
	expect.Equal(t, "a key made through query", f.Get("/cheap", key["secret"].(string)).Status, http.StatusOK)
	is(rotated, "GET /v1/plans", admin, 401, "")
	is(rotated, "GET /v1/plans", reader, 200, `"name":"monthly"`)
	is(rotated, "GET /v1/me", link, 401, "no longer valid")

	_, header := f.up.made("POST /v1/session", `{"token":"`+adminToken+`"}`, headers{"Origin", "https://" + f.API})
	expect.Contains(t, "the cookie", header.Get("Set-Cookie"), "HttpOnly; Secure; SameSite=Strict")
	expect.Equal(t, "a wrong login", f.up.send("POST /v1/session", `{"token":""}`, nil).Status, http.StatusUnauthorized)
	expect.Equal(t, "a login from another site", f.up.send("POST /v1/session", `{"token":"`+adminToken+`"}`, headers{"Origin", "http://other.example"}).Status, http.StatusForbidden)
	for _, life := range []string{"0s", "-1h", "2161h", "soon"} {
		expect.Equal(t, "a link for "+life, f.Admin(http.MethodPost, "/v1/accounts/acme/links", `{"expires_in":"`+life+`"}`).Status, http.StatusUnprocessableEntity)
	}

	// Revoking ends one account's links in every process, registered or not, and no later link.
	for _, id := range []string{"acme", "acme", "stranger"} {
		old := bearer(f.up.link(id, "1h"))
		is(second, "DELETE /v1/accounts/"+id+"/links", bearer(adminToken), 204, "")
		is(f.up, "GET /v1/me", bearer(f.up.link(id, "1h")), 200, id)
		is(f.up, "GET /v1/me", old, 401, "no longer valid")
		is(second, "GET /v1/me", old, 401, "no longer valid")
	}

	// Wrong tokens are slowed, in calls and logins alike, and a short right one with them. A client that repeats an old
	// token slows nobody, and nothing holds up a long token, a session or another address.
	logIn := func(token string, h headers) int {
		return second.send("POST /v1/session", `{"token":"`+token+`"}`, h).Status
	}
	for i, try := range []func(string, headers) int{
		logIn, func(token string, h headers) int {
			return second.send("GET /v1/plans", "", h.and(bearer(token)...)).Status
		},
	} {
		from, tries := headers{"X-Forwarded-For", fmt.Sprint("10.2.2.", i)}, 0
		for range 40 {
			expect.Equal(t, "an old token", try("an-old-token", from), 401)
		}
		expect.Eventually(t, "a short token is held up after wrong ones", func() bool {
			tries++
			return try(fmt.Sprint("guess", i, tries), from) == 429 && try(readToken, from) == 429
		})
		expect.Equal(t, "the first guesses were let through", tries >= 30, true)
		expect.Equal(t, "a long token", try(adminToken, from)/100, 2)
		expect.Equal(t, "another address", try(readToken, nil)/100, 2)
		is(second, "GET /v1/plans", from.and(reader...), 200, "")
	}

	// An address that guesses learns nothing more, even from a right key. Others are not held up.
	guesser, tries := headers{"X-Forwarded-For", "10.1.1.1"}, 0
	expect.Eventually(t, "a right key is held up after wrong ones", func() bool {
		tries++
		second.send("GET /v1/me", "", guesser.and(bearer(fmt.Sprint("guess", tries))...))
		return strings.Contains(second.send("GET /v1/me", "", guesser.and(bearer("secret-of-acme")...)).Body, "unknown keys")
	})
	if tries < 30 {
		t.Errorf("held up after %d guesses", tries)
	}
	is(second, "GET /v1/me", guesser.and(link...), 200, "globex")
	expect.Eventually(t, "an account that asks too often is slowed", func() bool {
		return strings.Contains(second.send("GET /v1/me", "", bearer("secret-of-globex")).Body, "too often")
	})
	is(second, "GET /v1/me", link, 200, "globex")
}

func TestExpiry(t *testing.T) {
	registry, err := accounts.OpenRegistry(context.Background(), natstest.Start(t).Bus, zerolog.Nop())
	expect.NoError(t, err)
	t.Cleanup(registry.Close)
	g := access.NewGuard(access.Tokens{Admin: adminToken})
	g.Follow(registry.Mirror)
	for _, left := range []time.Duration{time.Hour, -time.Second} {
		r, _ := http.NewRequest(http.MethodGet, "/", nil)
		session, _ := g.NewSession(access.Caller{}, adminToken, time.Now().Add(left))
		r.AddCookie(&session.Cookie)
		r.Header.Set(access.ProofHeader, session.Proof)
		r.Header.Set("Authorization", "Bearer "+g.NewLink("acme", time.Now().Add(left)))
		for _, class := range []access.Class{access.Admin, access.Customer} {
			_, refusal := g.Admit(r, class)
			expect.Equal(t, fmt.Sprint(class, " with ", left, " left"), refusal == nil, left > 0)
		}
	}

	same := access.NewGuard(access.Tokens{Admin: readToken, Read: readToken})
	r, _ := http.NewRequest(http.MethodPut, "/", nil)
	r.Header.Set("Authorization", "Bearer "+readToken)
	if _, refusal := same.Admit(r, access.Admin); refusal == nil {
		t.Error("one value for both tokens let a reader write")
	}
	r.Header.Set("Authorization", "Bearer ")
	if _, refusal := access.NewGuard(access.Tokens{}).Admit(r, access.Read); refusal == nil {
		t.Error("an unset token let an empty one in")
	}
}

func TestTokensThatGuardNothingAreRefused(t *testing.T) {
	const long, local = "twenty-characters-xx", "127.0.0.1:8081"
	for _, c := range []struct {
		tokens        access.Tokens
		address, want string
	}{
		{access.Tokens{Admin: "sesame", Read: "sesame"}, local, "WEIR_READ_TOKEN is the same as WEIR_ADMIN_TOKEN"},
		{access.Tokens{Admin: "sesame", Check: "sesame"}, local, "WEIR_CHECK_TOKEN is the same as WEIR_ADMIN_TOKEN"},
		{access.Tokens{Read: "sesame", Check: "sesame"}, local, "WEIR_CHECK_TOKEN is the same as WEIR_READ_TOKEN"},
		{access.Tokens{Read: "sesame", NATS: "sesame"}, local, "WEIR_READ_TOKEN is the same as WEIR_NATS_TOKEN"},
		{access.Tokens{Check: "sesame", NATS: "sesame"}, local, "WEIR_CHECK_TOKEN is the same as WEIR_NATS_TOKEN"},
		{access.Tokens{Admin: "sesame\r"}, local, "WEIR_ADMIN_TOKEN cannot be sent"},
		{access.Tokens{Admin: "sesame"}, ":8081", "WEIR_ADMIN_TOKEN is too short"},
		{access.Tokens{Admin: long, Read: "sesame"}, "0.0.0.0:8081", "WEIR_READ_TOKEN is too short"},
		{access.Tokens{Check: "sesame"}, "[::]:8081", "WEIR_CHECK_TOKEN is too short"},
		{access.Tokens{Admin: "sesame"}, local, "<nil>"},
		{access.Tokens{Admin: long}, ":8081", "<nil>"},
	} {
		got := fmt.Sprint(c.tokens.Validate(c.address))
		if !strings.Contains(got, c.want) || strings.Contains(got, "sesame") {
			t.Errorf("%+v at %s: got %s, want %s", c.tokens, c.address, got, c.want)
		}
	}
}
