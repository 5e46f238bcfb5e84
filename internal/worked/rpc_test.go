package worked

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/service/servicetest"
)

// call returns the status of a JSON-RPC call, which it repeats while a loaded machine is late with a lease.
func (s *shop) call(secret, method string) (status int) {
	expect.Eventually(s.t, "a lease comes", func() bool {
		status = servicetest.Call(s.t, "POST", "http://"+s.Proxy+"/v2/"+secret, "", `{"jsonrpc": "2.0", "id": 1, "method": "`+method+`"}`).Status
		return status != http.StatusServiceUnavailable
	})
	return status
}

// burst makes calls of 10 CU from four clients at once, and counts those that pass. The rest must get refusal.
func (s *shop) burst(secret string, each, refusal int) int64 {
	var passed atomic.Int64
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for range each {
				if status := s.call(secret, "eth_blockNumber"); status == http.StatusOK {
					passed.Add(1)
				} else if status != refusal {
					s.t.Errorf("got %d, want 200 or %d", status, refusal)
				}
			}
		})
	}
	clients.Wait()
	return passed.Load()
}

func (s *shop) topUp(account, id string, amount int) int {
	return s.Admin("POST", "/v1/accounts/"+account+"/credits", fmt.Sprintf(`{"id": %q, "meter": "cu", "amount": %d}`, id, amount)).Status
}

func TestAnRPCProviderWithPrepaidTopUps(t *testing.T) {
	t.Parallel()
	var failing atomic.Bool
	start := time.Now()
	s := open(t, "prepaid-rpc", func(w http.ResponseWriter, r *http.Request) {
		if expect.Equal(t, "the node's path", r.URL.Path, "/rpc"); failing.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	ann, bob := s.customer("ann", `{"plan": "prepaid"}`), s.customer("bob", `{"plan": "growth", "overrides": {"monthly": 100}}`)
	passes := func(secret string) {
		expect.Eventually(t, "the top-up takes effect", func() bool { return s.call(secret, "eth_blockNumber") == http.StatusOK })
	}

	// Credits alone.
	expect.Equal(t, "before any top-up", s.call(ann, "eth_call"), http.StatusPaymentRequired)
	expect.Equal(t, "a free call", s.call(ann, "eth_chainId"), http.StatusOK)
	expect.Equal(t, "a top-up, a repeat and a clash", fmt.Sprint(s.topUp("ann", "pay-1", 200), s.topUp("ann", "pay-1", 200), s.topUp("ann", "pay-1", 300)), "201 200 409")
	passes(ann)
	failing.Store(true)
	expect.Equal(t, "an unbilled call", s.call(ann, "eth_getLogs"), http.StatusInternalServerError)
	failing.Store(false)
	s.uses("ann", "credits:cu", "10")
	expect.Equal(t, "calls that the rest pays for", s.burst(ann, 8, http.StatusPaymentRequired), 19)

	// A quota, and then credits.
	expect.Equal(t, "calls in the quota", s.burst(bob, 4, http.StatusTooManyRequests), 10)
	s.weir("credits", "add", "bob", "50", "--id", "pay-2")
	passes(bob)
	expect.Equal(t, "calls on credits", s.burst(bob, 3, http.StatusTooManyRequests), 4)
	heard := []string{
		"ann credits.low pay-1", "ann credits.exhausted pay-1",
		"bob quota.threshold monthly 80", "bob quota.threshold monthly 100", "bob credits.low pay-2", "bob credits.exhausted pay-2",
	}
	s.hears(heard...)

	// A restart gives nothing back, takes nothing away and tells of nothing anew.
	expect.Equal(t, "a second top-up", s.topUp("ann", "pay-3", 30), http.StatusCreated)
	passes(ann)
	expect.NoError(t, s.Close())
	s.start()
	expect.Equal(t, "ann after a restart", s.burst(ann, 2, http.StatusPaymentRequired), 2)
	expect.Equal(t, "bob after a restart", s.burst(bob, 1, http.StatusTooManyRequests), 0)
	s.hears(append(heard, "ann credits.low pay-3", "ann credits.exhausted pay-3")...)

	// The quota view, the usage query and the statement agree.
	s.uses("ann", "credits:cu", "230")
	expect.Equal(t, "ann's prepaid use", s.metered("ann", "cu", "230").Prepaid, "230")
	s.uses("bob", "monthly", "100")
	s.uses("bob", "credits:cu", "50")
	expect.Equal(t, "bob's prepaid use", s.metered("bob", "cu", "150").Prepaid, "50")
	expect.Equal(t, "bob's balance", s.weir("credits", "bob", "-o", "csv"), "meter,added,used,balance,spent\ncu,50,50,0,after_quota\n")

	// A replay spends the same credits, and prices only what they did not pay for.
	dearer := strings.Replace(s.source, "included: 100_000_000, package: {size: 1_000_000, price: 0.40}", "unit: 0.01", 1)
	report := s.Admin("POST", "/v1/replay", dearer).Body
	expect.Contains(t, "bills", report, `"bills":[{"account":"bob","currency":"USD","billed":"49.00","would_bill":"50.00","change":"1.00"}]`)

	// A void gives credits back.
	s.weir("void", "--account", "ann", "--from", start.Format(time.RFC3339Nano), "--to", time.Now().Format(time.RFC3339Nano), "--reason", "an outage")
	s.uses("ann", "credits:cu", "0")

	// Outside events spend credits too, and the edge refuses once they have run out.
	stored := strings.Replace(s.source, "plans:", "meters: {stored: {event: upload, sum: gb}}\nplans:", 1)
	expect.Equal(t, "a new meter", s.Admin("PUT", "/v1/policy", stored).Status, http.StatusOK)
	s.weir("credits", "add", "ann", "2", "--meter", "stored", "--id", "pay-4")
	passes(ann)
	upload := `{"specversion": "1.0", "source": "s", "id": "1", "type": "upload", "subject": "ann", "data": {"gb": 2.5}}`
	expect.Equal(t, "an event", s.Admin("POST", "/v1/events", upload).Status/100, 2)
	expect.Eventually(t, "the edge refuses", func() bool { return s.call(ann, "eth_chainId") == http.StatusPaymentRequired })
	expect.Contains(t, "ann's balance", s.weir("credits", "ann", "-o", "csv"), "stored,2,2.5,-0.5,always")
	expect.Equal(t, "ann's total", s.statement("ann").Total, "0")

	if strings.Contains(s.log.String(), strings.TrimPrefix(webhookSecret, "whsec_")) {
		t.Error("the log holds the secret of webhooks")
	}
}
