package worked

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
)

func TestAnLLMAPIWithASpendingCap(t *testing.T) {
	t.Parallel()
	heard := make(chan struct{})
	s := open(t, "llm-tokens", func(w http.ResponseWriter, r *http.Request) {
		cost, _ := io.ReadAll(r.Body) // This model uses the tokens that it is asked to.
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Trailer", "Weir-Cost")
		fmt.Fprint(w, "data: Hello\n\n")
		_ = http.NewResponseController(w).Flush()
		select { // so the stream ends only if the proxy passes its start on
		case <-heard:
		case <-r.Context().Done():
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
		w.Header().Set("Weir-Cost", string(cost))
	})
	secret := s.customer("cat", `{"overrides": {"cap": 10}}`)
	chat := func(model string, input, output int) (status int, body string) {
		request, err := http.NewRequest(http.MethodPost, "http://"+s.Proxy+"/v1/chat/completions",
			strings.NewReader(fmt.Sprintf("input=%d, output=%d, model=%q", input, output, model)))
		expect.NoError(t, err)
		request.Close = true
		request.Header.Set("Authorization", "Bearer "+secret)
		response, err := http.DefaultClient.Do(request)
		expect.NoError(t, err)
		defer response.Body.Close()
		stream := bufio.NewReader(response.Body)
		first, _ := stream.ReadString('\n')
		if response.StatusCode == http.StatusOK {
			heard <- struct{}{}
		}
		rest, _ := io.ReadAll(stream)
		expect.Equal(t, "the client's view of the cost", response.Trailer.Get("Weir-Cost"), "")
		return response.StatusCode, first + string(rest)
	}

	_, body := chat("small", 1_000_000, 500_000) // $0.20 and $0.40
	expect.Equal(t, "the stream", body, "data: Hello\n\ndata: [DONE]\n\n")
	chat("large", 500_000, 400_000) // $1.50 and $6
	s.uses("cat", "cap", "8.1")
	s.hears("cat quota.threshold cap 80")
	chat("large", 100_000, 200_000) // $0.30 and $3, which pass the cap
	s.uses("cat", "cap", "11.4")
	expect.Eventually(t, "the cap refuses", func() bool {
		status, body := chat("small", 0, 0)
		return status == http.StatusTooManyRequests && strings.Contains(body, `"code":"cap"`)
	})
	s.hears("cat quota.threshold cap 80", "cat quota.threshold cap 100")

	// The quota view, the usage query and the statement agree.
	s.uses("cat", "large-output", "600000")
	for meter, want := range map[string][2]string{
		"small_input": {"1000000", "0.20"}, "small_output": {"500000", "0.40"}, "large_input": {"600000", "1.80"}, "large_output": {"600000", "9.00"},
	} {
		expect.Equal(t, "the amount for "+meter, s.metered("cat", meter, want[0]).Amount, want[1])
	}
	expect.Equal(t, "the total", s.statement("cat").Total, "11.40")

	cheaper := filepath.Join(t.TempDir(), "cheaper.yaml")
	expect.NoError(t, os.WriteFile(cheaper, []byte(strings.Replace(s.source, "0.000015", "0.00001", 1)), 0o600))
	expect.Equal(t, "the replay", s.weir("replay", "--policy", cheaper, "--bills", "-o", "csv"), "account,billed,would_bill,change,currency\ncat,11.40,8.40,-3.00,USD\n")

	s.Admin("PUT", "/v1/accounts/cat", `{"overrides": {"cap": 20}}`)
	expect.Eventually(t, "a higher cap admits", func() bool { status, _ := chat("small", 0, 0); return status == http.StatusOK })
}
