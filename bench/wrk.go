package main

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// wrkScript prepares a request for each key. Its argument is a Lua expression that makes one from `key`.
const wrkScript = `
local requests, n = {}, 0
function init()
  for i = 1, %d do
    local key = string.format(%q, i - 1)
    requests[i] = %s
  end
end
function request()
  n = (n + 7919) %% #requests
  return requests[n + 1]
end`

const getWithKey = `wrk.format("GET", "/v1/things", {Authorization = "Bearer " .. key})`

func postJSON(path, before, after string) string {
	return fmt.Sprintf(`wrk.format("POST", %q, {["Content-Type"] = "application/json"}, %q .. key .. %q)`, path, before, after)
}

var wrkRate = regexp.MustCompile(`Requests/sec:\s+([\d.]+)`)

// wrk returns requests a second, over 64 connections.
func (r *run) wrk(span time.Duration, address, request string) float64 {
	script := r.write("wrk.lua", fmt.Sprintf(wrkScript, keyCount, secretFormat, request))
	out := string(must(exec.CommandContext(r.ctx, "wrk", "-t1", "-c64", fmt.Sprintf("-d%.0fs", span.Seconds()), "-s", script, "http://"+address).Output()))
	if strings.Contains(out, "Non-2xx") || strings.Contains(out, "Socket errors") {
		panic("some requests failed:\n" + out)
	}
	return must(strconv.ParseFloat(wrkRate.FindStringSubmatch(out)[1], 64))
}

func (r *run) underWrk(name, address, request string) contender {
	return contender{name, func() float64 { return r.wrk(*turn, address, request) }}
}

// rested makes Weir's turn end only when its ledger is still, so that its work does not slow a peer's turn.
func (r *run) rested(w *weir, c contender) contender {
	return contender{c.name, func() float64 {
		defer r.rest(w)
		return c.turn()
	}}
}

func (r *run) rest(w *weir) (requests int64) {
	r.await("the ledger is still", func() bool {
		time.Sleep(time.Second)
		before := requests
		requests = w.total("requests")
		return requests == before
	})
	return requests
}

func check(r *run) {
	w := r.weirUp()
	gubernator, _ := r.gubernator()
	request := postJSON("/v1/check", `{"key":"`, `","ip":"192.0.2.1","method":"GET","path":"/v1/things"}`)
	s := contest(
		r.rested(w, r.underWrk("Weir", w.api, request)),
		r.underWrk("Gubernator", gubernator, postJSON("/v1/GetRateLimits",
			`{"requests":[{"name":"minute","uniqueKey":"`, fmt.Sprintf(`","hits":1,"limit":%d,"duration":60000}]}`, roomy))),
		r.underWrk("bare `net/http`", r.role("bare"), request),
	)
	report("`POST /v1/check`", perSecond, s[0], s[1], 4)
	report("`POST /v1/check`", perSecond, s[0], s[2], 0.75)
}

const nginxConfig = `
daemon off; worker_processes auto; pid nginx.pid; error_log stderr;
events { worker_connections 1024; }
http {
  access_log off; client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;
  keepalive_requests 100000000;
  limit_req_zone $http_authorization zone=keys:16m rate=1000000r/s;
  upstream api { server %s; keepalive 128; keepalive_requests 100000000; }
  server {
    listen %s reuseport;
    location / { limit_req zone=keys burst=1000000 nodelay; proxy_pass http://api; proxy_http_version 1.1; proxy_set_header Connection ""; }
  }
}`

func proxy(r *run) {
	upstream, nginx := r.role("bare"), freeAddress()
	w := r.weirUp("--upstream", "http://"+upstream)
	r.start(nginx, nil, "nginx", "-p", r.dir+string(filepath.Separator), "-c", r.write("nginx.conf", fmt.Sprintf(nginxConfig, upstream, nginx)))
	s := contest(
		r.rested(w, r.underWrk("Weir", w.proxy, getWithKey)),
		r.underWrk("bare `ReverseProxy`", r.role("proxy", upstream), getWithKey),
		r.underWrk("nginx `limit_req`", nginx, getWithKey),
	)
	report("The proxy", perSecond, s[0], s[1], 0.9)
	report("The proxy", perSecond, s[0], s[2], 0)
}

// count compares the ledger with the upstream after a run of wrk, which drops its connections with requests in flight.
func count(r *run) {
	upstream := r.role("bare")
	w := r.weirUp("--upstream", "http://"+upstream)
	r.wrk(*sustain/2, w.proxy, getWithKey)
	metered := r.rest(w)
	_, served := call(http.MethodGet, "http://"+upstream+"/count", "", "")
	reportBound(fmt.Sprintf("The ledger's count after %v of `wrk`", *sustain/2), fmt.Sprint(metered), "the upstream's "+string(served), fmt.Sprint(metered) == string(served))
}
