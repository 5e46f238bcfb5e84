package access_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/expect"
)

// classes is every route of every program, and who may call it. A route that is missing here fails the test.
var classes = map[access.Class][]string{
	access.Admin: {
		"PUT /v1/policy",
		"PUT /v1/accounts/{id}",
		"POST /v1/accounts/import",
		"POST /v1/accounts/{id}/credits",
		"POST /v1/accounts/{id}/links",
		"DELETE /v1/accounts/{id}/links",
		"POST /v1/accounts/{id}/statement/close",
		"POST /v1/keys",
		"POST /v1/keys/import",
		"POST /v1/keys/{id}/rotate",
		"DELETE /v1/keys/{id}",
		"POST /v1/events",
		"POST /v1/voids",
		"POST /v1/push/stripe",
		"POST /v1/replay",
		"POST /v1/verify",
		"POST /v1/rebuild",
		"POST /v1/backup",
	},
	access.Read: {
		"GET /v1/policy",
		"GET /v1/plans",
		"GET /v1/meters",
		"GET /v1/accounts",
		"GET /v1/accounts/{id}",
		"GET /v1/accounts/{id}/credits",
		"GET /v1/accounts/{id}/quota",
		"GET /v1/accounts/{id}/statement",
		"GET /v1/keys",
		"GET /v1/voids",
		"GET /v1/webhooks",
		"GET /v1/usage",
		"GET /v1/quotas",
		"GET /v1/requests",
		"GET /v1/pipeline",
		"GET /v1/exports/usage",
		"GET /v1/exports/quota",
		"GET /v1/exports/statements",
		"GET /v1/exports/focus",
	},
	access.Customer: {
		"GET /v1/me",
		"GET /v1/me/usage",
		"GET /v1/me/quota",
		"GET /v1/me/statement",
	},
	access.Gateway: {
		"/v1/check",
		"/v1/settle",
		"/v1/forward-auth",
		"/v1/forward-auth/nginx",
		"/v1/forward-auth/nginx/refusal",
		"/v1/forward-auth/caddy",
		"/v1/forward-auth/traefik",
		"/v1/forward-auth/traefik-body",
	},
	access.Open: {
		"GET /healthz",
		"GET /readyz",
		"GET /metrics",
		"GET /{$}",
		"GET /dashboard/{$}",
		"GET /portal/{$}",
		"GET /assets/{name}",
		"POST /v1/session",
		"DELETE /v1/session",
	},
}

// forSessions are ingest's routes that a standalone query serves to its dashboard, and to nobody else.
var forSessions = []string{
	"GET /v1/accounts", "GET /v1/accounts/{id}", "PUT /v1/accounts/{id}", "GET /v1/keys", "POST /v1/keys", "POST /v1/keys/{id}/rotate", "DELETE /v1/keys/{id}",
}

// A credential opens the routes of some classes.
type credential struct {
	name    string
	headers headers
	opens   []access.Class
	session bool
}

func (f *fleet) credentials() []credential {
	revoked, _ := f.up.made("POST /v1/keys", `{"account":"acme"}`, bearer(adminToken))
	f.Admin(http.MethodDelete, "/v1/keys/"+revoked["id"].(string), "")
	admin, reader, link := f.up.logIn(adminToken), f.up.logIn(readToken), f.up.link("globex", "1h")
	cookieName, cookieValue, _ := strings.Cut(admin[1], "=")
	writes, reads, own := []access.Class{access.Admin, access.Read}, []access.Class{access.Read}, []access.Class{access.Customer}
	return []credential{
		{"the admin token", bearer(adminToken), writes, false},
		{"the admin's session", admin, writes, true},
		{"the read token", bearer(readToken), reads, false},
		{"the reader's session", reader, reads, true},
		{"another account's key", bearer("secret-of-globex"), own, false},
		{"another account's key in X-API-Key", headers{"X-API-Key", "secret-of-globex"}, own, false},
		{"another account's link", bearer(link), own, false},
		{"the check token", headers{"Weir-Token", checkToken}, []access.Class{access.Gateway}, false},
		{name: "nothing"},
		{name: "an empty token", headers: bearer("")},
		{name: "most of the admin token", headers: bearer(adminToken[1:])},
		{name: "more than the admin token", headers: bearer(adminToken + "x")},
		{name: "the admin token as Basic", headers: headers{"Authorization", "Basic " + adminToken}},
		{name: "the admin token with no scheme", headers: headers{"Authorization", adminToken}},
		{name: "the admin token in Weir-Token", headers: headers{"Weir-Token", adminToken}},
		{name: "the check token as a bearer", headers: bearer(checkToken)},
		{name: "the NATS token", headers: bearer(f.NATSToken)},
		{name: "a revoked key", headers: bearer(revoked["secret"].(string))},
		{name: "a link cut short", headers: bearer(link[:len(link)-1])},
		{name: "a session's cookie alone", headers: admin[:2]},
		{name: "a session's proof alone", headers: admin[2:]},
		{name: "the admin's cookie with the reader's proof", headers: admin[:2].and(reader[2:]...)},
		{name: "a session's cookie as a link", headers: bearer("weirlink_" + cookieValue)},
		{name: "a link as a session's cookie", headers: admin.and("Cookie", cookieName+"="+strings.TrimPrefix(link, "weirlink_"))},
	}
}

// routes returns the class that the program gave each route that it serves.
func (p program) routes() map[string]string {
	routes := map[string]string{}
	for line := range strings.Lines(p.log.String()) {
		var entry struct{ Message, Route, Access string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Message == "serving" && entry.Route != "" {
			routes[entry.Route] = entry.Access
		}
	}
	return routes
}

var wildcard = regexp.MustCompile(`\{[\w.]+\}`)

// callOf gives a request for a route, about acme.
func callOf(route string) string {
	if route[0] == '/' {
		route = "POST " + route
	}
	return wildcard.ReplaceAllString(strings.ReplaceAll(route, "{$}", ""), "acme")
}

func TestEveryRouteOfEveryProgram(t *testing.T) {
	classOf := map[string]access.Class{}
	for class, routes := range classes {
		for _, route := range routes {
			classOf[route] = class
		}
	}
	f, unserved, calls := startFleet(t), maps.Clone(classOf), 0
	credentials := f.credentials()
	for _, p := range []program{f.up, f.ingest(), f.query(adminToken), f.enforcer()} {
		for route, stated := range p.routes() {
			class, classified := classOf[route]
			if delete(unserved, route); !classified || stated != class.String() {
				t.Errorf("%s serves %q as %s: decide who may call it, and put it in classes", p.name, route, stated)
				continue
			}
			hidden := p.name == "query" && slices.Contains(forSessions, route)
			for _, c := range credentials {
				want := class == access.Open || slices.Contains(c.opens, class)
				if p.name == "ingest" && class != access.Open { // It has no sessions.
					want = want && !c.session
				} else if hidden {
					want = want && c.session
				} else if route == "GET /v1/me/statement" {
					want = want && c.name == "another account's link"
				}
				// The body is broken, so a call that is let in changes nothing of globex's. Each has its own address, so none is slowed.
				calls++
				got := p.send(callOf(route), "{", c.headers.and("X-Forwarded-For", fmt.Sprintf("10.0.%d.%d", calls/256%256, calls%256)))
				refused := got.Status == http.StatusUnauthorized || got.Status == http.StatusForbidden || hidden && strings.Contains(got.Body, "no such call")
				if class == access.Gateway { // Those statuses may also be about the client that the gateway asks after.
					refused = got.Status == http.StatusForbidden && strings.Contains(got.Body, "WEIR_CHECK_TOKEN")
				}
				if refused == want || got.Status == http.StatusTooManyRequests {
					t.Errorf("%s, %s with %s: got %d %.100s", p.name, route, c.name, got.Status, got.Body)
				}
				if class != access.Admin && class != access.Read && strings.Contains(got.Body, `"acme"`) {
					t.Errorf("%s, %s with %s tells of acme: %.300s", p.name, route, c.name, got.Body)
				}
				if want && c.session && class != access.Open && !strings.HasPrefix(route, "GET") {
					got = p.send(callOf(route), "{", c.headers.and("Sec-Fetch-Site", "same-site"))
					expect.Equal(t, p.name+", "+route+" from another site", got.Status, http.StatusForbidden)
				}
			}
		}
		for _, c := range credentials {
			for i := 1; i < len(c.headers); i += 2 {
				if secret := strings.TrimPrefix(c.headers[i], "Bearer "); secret != "" && strings.Contains(p.log.String(), secret) {
					t.Errorf("the log of %s holds %s", p.name, c.name)
				}
			}
		}
	}
	for route := range unserved {
		t.Errorf("no program serves %q", route)
	}
}
