package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/pkg/policy"
)

const (
	token = "a-token-for-the-benchmark"
	// roomy is every contender's limit for a minute: high enough that none refuses, which would be cheaper.
	roomy = 1_000_000_000
	// secretFormat serves Go and wrk's Lua alike.
	secretFormat = "weir_%026d"
)

var benchPolicy = fmt.Sprintf(`
plans:
  p: {limits: [{name: minute, requests: %d, per: 1m}]}
meters:
  tokens: {event: completion, sum: tokens, group_by: [model]}
`, roomy)

func secret(i int) string  { return fmt.Sprintf(secretFormat, i) }
func account(i int) string { return "account-" + strconv.Itoa(i) }

// provision stores the policy, and keyCount accounts with a key each.
func (r *run) provision(natsAddress string) *bus.Bus {
	b := must(bus.Connect(r.ctx, bus.Options{URL: natsAddress, Token: token}))
	r.atEnd(b.Close)
	ok(b.Setup(r.ctx))
	registry := must(accounts.OpenRegistry(r.ctx, b, zerolog.Nop()))
	defer registry.Close()
	_, _, err := registry.SetPolicy(r.ctx, must(policy.Parse("policy.yaml", []byte(benchPolicy))))
	ok(err)
	patches, keys := make([]accounts.Patch, keyCount), make([]accounts.NewKey, keyCount)
	for i := range keys {
		patches[i], keys[i] = accounts.Patch{ID: account(i), Plan: "p"}, accounts.NewKey{Account: account(i), Secret: secret(i)}
	}
	must(registry.ImportAccounts(r.ctx, patches))
	must(registry.ImportKeys(r.ctx, keys))
	return b
}

// A weir is `weir up` with its defaults, in a process of its own.
type weir struct {
	proxy, api string
	bus        *bus.Bus
}

func (r *run) weirUp(flags ...string) *weir {
	w, nats := &weir{proxy: freeAddress(), api: freeAddress()}, freeAddress()
	r.start(nats, []string{"WEIR_ADMIN_TOKEN=" + token, "WEIR_NATS_TOKEN=" + token}, r.install("..", "weir", "./cmd/weir"),
		append([]string{"up", "--policy", r.write("policy.yaml", benchPolicy), "--listen", w.proxy, "--api", w.api, "--nats-listen", nats}, flags...)...)
	r.await("weir is ready", func() bool {
		status, _ := call(http.MethodGet, "http://"+w.api+"/readyz", "", "")
		return status == http.StatusOK
	})
	w.bus = r.provision(nats)
	return w
}

type usageRow struct{ Value string }

func (w *weir) usage(query string) (rows []usageRow, total int64) {
	status, body := call(http.MethodGet, "http://"+w.api+"/v1/usage?"+query, "", "")
	if status != http.StatusOK {
		panic(fmt.Sprintf("usage?%s: %d %s", query, status, body))
	}
	var answer struct{ Rows []usageRow }
	ok(json.Unmarshal(body, &answer))
	for _, row := range answer.Rows {
		total += must(strconv.ParseInt(row.Value, 10, 64))
	}
	return answer.Rows, total
}

// total returns a meter's value over all the time that a work can have touched.
func (w *weir) total(meter string) int64 {
	_, total := w.usage("meter=" + meter + "&from=" + lastMonth.Format("2006-01-02") + "&to=" + lastMonth.AddDate(0, 3, 0).Format("2006-01-02"))
	return total
}

func call(method, url, contentType, body string) (status int, answer []byte) {
	request := must(http.NewRequest(method, url, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	ok(err)
	defer response.Body.Close()
	return response.StatusCode, must(io.ReadAll(response.Body))
}
