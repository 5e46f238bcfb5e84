package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/weirmeter/weir/internal/expect"
)

// The waits are longer than either client's own first back-off of a second, so only Retry-After gets them through.
const retryPolicy = `
plans:
  sliding: {limits: [{name: sliding, requests: 1, per: 2500ms}]}
  fixed: {limits: [{name: fixed, requests: 1, per: 3s, window: fixed}]}
  bucket: {limits: [{name: bucket, requests: 2, per: 5s, window: bucket, burst: 1}]}
  two: {limits: [{name: short, requests: 1, per: 1s}, {name: long, requests: 1, per: 3s}]}
`

// expectFirstRetryPasses runs a retrying client against a full limit of each kind. fetch makes one call that may be
// retried once, and returns whether it passed and whether it was retried.
func expectFirstRetryPasses(t *testing.T, fetch func(t *testing.T, url, secret string) (passed, retried bool)) {
	t.Parallel()
	s := upWith(t, writePolicy(t, retryPolicy))
	t.Cleanup(s.expectLedger)
	for _, plan := range []string{"sliding", "fixed", "bucket", "two"} {
		c := s.newCaller(plan, "")
		t.Run(plan, func(t *testing.T) {
			t.Parallel()
			expect.Eventually(t, "the client is refused", func() bool {
				passed, retried := fetch(t, "http://"+s.edges[0].proxy+hello.path, c.secret)
				if retried {
					c.count(usage{refused: 1})
				}
				if !passed {
					t.Fatal("the client did not pass by its first retry")
				}
				c.count(usage{requests: 1, cu: 1})
				return retried
			})
		})
	}
}

func TestRetryableHTTPPassesOnItsFirstRetry(t *testing.T) {
	expectFirstRetryPasses(t, func(t *testing.T, url, secret string) (passed, retried bool) {
		client := retryablehttp.NewClient()
		client.RetryMax, client.Logger, client.HTTPClient.Timeout = 1, nil, time.Minute
		client.RequestLogHook = func(_ retryablehttp.Logger, _ *http.Request, attempt int) { retried = attempt > 0 }
		out, err := retryablehttp.NewRequest(http.MethodGet, url, nil)
		expect.NoError(t, err)
		out.Header.Set("Authorization", "Bearer "+secret)
		in, err := client.Do(out)
		expect.NoError(t, err)
		defer in.Body.Close()
		return in.StatusCode == ok, retried
	})
}
