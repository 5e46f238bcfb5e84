//go:build tools

package dashboard_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/service/servicetest"
)

const (
	markup = `<img src=x id=bad>"'&amp;/?#%`
	policy = `
plans:
  free: {}
  pro:
    limits:
      - {name: monthly, requests: 100, per: month}
      - {name: trial, requests: 1, per: month, shadow: true}
    price:
      currency: USD
      base: 10
      charges: [{meter: cu, included: 1, graduated: [{up_to: 5, unit: 0.5}, {unit: 0.125}]}]
routes: [{match: GET /dear, cu: 5}]
`
)

func section(title string) string { return `section[aria-label="` + title + `"]` }

func TestAnOperatorAndACustomer(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Weir-Cost", `model="<b id=bad>x</b>"`) }))
	defer upstream.Close()
	c := servicetest.Config(t, policy)
	c.Upstream, c.ReadToken = upstream.URL, "reader"
	w, b := servicetest.Up(t, c, zerolog.Nop()), newBrowser(t)
	account := "#/accounts/" + url.PathEscape(markup)
	sound := func(page string) {
		t.Helper()
		b.settle()
		expect.Equal(t, page+": markup or a failure", b.eval(`document.querySelector("#bad, .failed")?.outerHTML`), "undefined")
		b.do(chromedp.EmulateViewport(360, 740))
		expect.Equal(t, page+" fits a phone", b.eval("document.documentElement.scrollWidth <= innerWidth"), "true")
		b.do(chromedp.EmulateViewport(1280, 900))
	}

	// Logging in, to an empty Weir.
	b.do(chromedp.Navigate("http://" + w.API))
	b.enter("token", w.AdminToken+"\r")
	b.sees("main", "No requests in the last 7 days", "No account is near a quota")
	expect.Equal(t, "what a script can read", b.eval("document.cookie + JSON.stringify(localStorage).includes(%s)", w.AdminToken), "false")

	// An account, an override and keys, by keyboard.
	b.press("Accounts")
	b.sees("main", "There are no accounts yet")
	b.press("New account")
	b.enter("id", markup+"\tp")
	b.enter("override:monthly", "3\r")
	b.sees("h1", markup)
	b.sees(section("Limits"), "0 of 3 requests per month")
	b.press("Keys")
	b.press("New key")
	b.press("Create")
	first := b.secret()
	expect.Equal(t, "the new key", w.Get("/dear", first).Status, http.StatusOK)
	b.press("Rotate")
	b.enter("grace", "A")
	b.press("Rotate")
	second := b.secret()
	expect.Eventually(t, "the old key is refused", func() bool { return w.Get("/dear", first).Status == http.StatusUnauthorized })
	var refusal servicetest.Response
	expect.Eventually(t, "the quota refuses", func() bool { refusal = w.Get("/dear", second); return refusal.Status == http.StatusTooManyRequests })
	b.sees("table", "revoked")
	b.press("Revoke")
	b.press("Revoke")
	expect.Eventually(t, "the revoked key is refused", func() bool { return w.Get("/dear", second).Status == http.StatusUnauthorized })
	sound("keys")
	expect.Eventually(t, "the ledger and the counters have it all", func() bool {
		return strings.Contains(w.Admin(http.MethodGet, "/v1/usage?meter=cu", "").Body, `"15"`) &&
			strings.Contains(w.Admin(http.MethodGet, "/v1/requests?id="+refusal.Header.Get("Weir-Request-Id"), "").Body, "monthly") &&
			strings.Contains(w.Admin(http.MethodGet, "/v1/quotas?above=1", "").Body, "monthly")
	})

	// Each page.
	b.visit("#/", "Overview")
	for _, title := range []string{"Top accounts", "Near a limit", "Shadow results"} {
		b.sees(section(title), markup)
	}
	b.sees(section("Top routes"), "GET /dear", "15")
	b.sees(section("Refusals"), "monthly")
	b.enter("range", strings.Repeat(kb.ArrowRight, 3))
	b.sees(section("Traffic"), "Requests per day")
	b.settle()
	b.eval(`document.querySelector(".plot").focus()`)
	b.keys(kb.End)
	b.sees(".tip", "Admitted\n3")
	sound("the overview")

	b.visit("#/accounts", "Accounts")
	b.sees("table", markup, "monthly 3")
	sound("accounts")
	b.visit(account+"/statements", markup)
	b.sees(section("Statement"), "preview", "1 included", "× $0.125", "$13.63")
	sound("the statement")
	now := time.Now().UTC()
	last := now.AddDate(0, 0, -now.Day()).Format("2006-01")
	expect.Equal(t, "closing "+last, w.Admin(http.MethodPost, "/v1"+account[1:]+"/statement/close?period="+last, "").Status, http.StatusOK)
	b.eval(`(p => { p.value = %s; p.dispatchEvent(new Event("change")) })(document.querySelector("select"))`, last)
	b.sees(section("Statement"), "It will not change")
	b.visit("#/requests", "Requests")
	b.enter("id", refusal.Header.Get("Weir-Request-Id")+"\r")
	b.sees(section("Request"), `Refused by the limit "monthly"`, markup)
	sound("a request")
	b.visit("#/pipeline", "Pipeline")
	b.sees("main", "1 connected", "Active")
	b.visit("#/requests?outcome=admitted", "Requests")
	b.eval(`document.querySelector("td button").click()`)
	b.sees("dialog", "<b id=bad>x</b>")
	sound("a request's fields")

	expect.Equal(t, "a top-up", w.Admin(http.MethodPost, "/v1"+account[1:]+"/credits", `{"id":"1","meter":"requests","amount":"2000"}`).Status, http.StatusCreated)
	b.visit(account, markup)
	b.sees(section("Limits"), "0 of 2,000 requests prepaid")
	b.press("Edit account")
	b.enter("override:monthly", kb.Backspace+"\r")
	b.sees(section("Limits"), "3 of 100 requests per month")
	sound("the account")
	b.press("Customer link")
	b.press("Make link")
	_, revoked, _ := strings.Cut(b.secret(), "#")
	b.press("Revoke links")
	b.press("Revoke")
	b.press("Done")
	expect.Equal(t, "a revoked link", servicetest.Call(t, http.MethodGet, "http://"+w.API+"/v1/me", revoked, "").Status, http.StatusUnauthorized)
	b.press("Customer link")
	b.press("Make link")
	link := b.secret()

	// The reader is offered no change.
	b.press("Log out")
	b.enter("token", "reader\r")
	b.sees("aside", "read-only")
	b.visit(account+"/keys", markup)
	b.sees("table", "revoked")
	expect.Equal(t, "the reader's buttons", b.eval(`document.querySelectorAll("main button").length`), "0")

	// The customer.
	b.do(chromedp.Navigate(link))
	b.sees("main", markup, "3 of 100 requests per month", "$13.63", "GET /dear")
	sound("the customer's page")
	expect.Equal(t, "the shadow limit is shown", b.eval(`document.body.innerText.includes("trial")`), "false")
	expect.Equal(t, "the console", b.complaints.String(), "")

	// Failures.
	expect.Equal(t, "setting markup", b.eval(`(() => { try { document.body.innerHTML = "" } catch (e) { return e.name } })()`), "TypeError")
	expect.Eventually(t, "the console has the refusal", func() bool { return strings.Contains(b.complaints.String(), "TrustedHTML") })
	b.eval("location.hash = %s", link[strings.Index(link, "#"):len(link)-2])
	b.sees("main", "no longer valid")
	b.do(chromedp.Navigate("http://" + w.API))
	b.press("Log out")
	b.enter("token", "wrong\r")
	b.sees(".failure", "neither the admin token nor the read token")
	b.enter("token", "reader\r")
	b.visit("#/accounts", "Accounts")
	expect.NoError(t, w.Close())
	b.visit("#/pipeline", "Pipeline")
	b.sees("main", "The server did not answer.", "Try again")
}

func TestScriptsAreWellTyped(t *testing.T) {
	dir := t.TempDir()
	expect.NoError(t, os.CopyFS(dir, os.DirFS("web")))
	for _, args := range []string{"install --no-audit --no-fund --ignore-scripts --prefer-offline", "run typecheck"} {
		npm := exec.CommandContext(t.Context(), "npm", append(strings.Fields(args), "--no-update-notifier", "--prefix", dir)...)
		if output, err := npm.CombinedOutput(); err != nil {
			t.Fatalf("npm %s: %v\n%s", args, err, output)
		}
	}
}
