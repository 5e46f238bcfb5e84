package e2e

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/expect"
)

var web = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 32}}

type headers map[string]string

// A request is a GET, or a POST if it has a body, unless it names a method.
type request struct {
	method, path, body string
	bearer             string
	header             headers
	// cu is what the test expects the request to be billed, if it is.
	cu int64
}

type response struct {
	status int
	header http.Header
	body   string
}

func (r request) send(address string) (response, error) {
	method := http.MethodGet
	if r.body != "" {
		method = http.MethodPost
	}
	out, err := http.NewRequest(cmp.Or(r.method, method), "http://"+address+r.path, strings.NewReader(r.body))
	if err != nil {
		return response{}, err
	}
	if r.body != "" {
		out.Header.Set("Content-Type", "application/json")
	}
	if r.bearer != "" {
		out.Header.Set("Authorization", "Bearer "+r.bearer)
	}
	for name, value := range r.header {
		out.Header.Set(name, value)
	}
	in, err := web.Do(out)
	if err != nil {
		return response{}, err
	}
	defer in.Body.Close()
	body, err := io.ReadAll(in.Body)
	return response{in.StatusCode, in.Header, string(body)}, err
}

// number reads a header, and gives -1 for one that is missing.
func (r response) number(name string) int64 {
	n, err := strconv.ParseInt(r.header.Get(name), 10, 64)
	if err != nil {
		return -1
	}
	return n
}

func (r response) limit() int64      { return r.number("X-RateLimit-Limit") }
func (r response) remaining() int64  { return r.number("X-RateLimit-Remaining") }
func (r response) reset() int64      { return r.number("X-RateLimit-Reset") }
func (r response) retryAfter() int64 { return r.number("Retry-After") }

// admitted reports whether the upstream gave the answer.
func (r response) admitted() bool { return r.header.Get("Upstream") != "" }

func decode[T any](t testing.TB, r response) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.body), &value); err != nil {
		t.Fatalf("%v in %d %s", err, r.status, r.body)
	}
	return value
}

// expectLimit checks a response's status and the limit that its headers describe.
func (r response) expectLimit(t testing.TB, what string, status int, limit, remaining int64) {
	t.Helper()
	if r.status != status || r.limit() != limit || r.remaining() != remaining || r.reset() <= 0 {
		t.Errorf("%s: got %d with %v, want %d with %d of %d remaining", what, r.status, r.header, status, remaining, limit)
	}
}

// expectRefusal checks a 429 from a policy with its own body.
func (r response) expectRefusal(t testing.TB, what string, limit int64, longestWait time.Duration, body string) {
	t.Helper()
	if wait := r.retryAfter(); r.status != http.StatusTooManyRequests || r.admitted() || r.limit() != limit || wait < 1 || wait > int64(longestWait.Seconds()) {
		t.Fatalf("%s: got %d with %v, want 429 for a limit of %d and a wait of up to %s", what, r.status, r.header, limit, longestWait)
	}
	expect.Equal(t, what+": Content-Type", r.header.Get("Content-Type"), "application/json")
	expect.Equal(t, what+": body", strings.TrimSpace(r.body), strings.ReplaceAll(body, "WAIT", r.header.Get("Retry-After")))
}

// startUpstream returns the URL of an API that answers with the status in the query, or 200, and shows what it was told.
func startUpstream(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Upstream", "yes")
		w.Header().Set("Seen-Account", r.Header.Get("Weir-Account"))
		w.Header().Set("Seen-Key", r.Header.Get("Authorization")+r.Header.Get("X-Publishable-Key"))
		status, _ := strconv.Atoi(r.URL.Query().Get("status"))
		w.WriteHeader(cmp.Or(status, http.StatusOK))
		_, _ = io.WriteString(w, "hello")
	}))
	t.Cleanup(server.Close)
	return server.URL
}
