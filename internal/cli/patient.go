package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/schollz/progressbar/v3"
)

// postPatiently returns an answer that may take any time.
func (c *client) postPatiently(path string, query url.Values, body any) (io.ReadCloser, error) {
	request, err := c.request(http.MethodPost, path, query, body)
	if err != nil {
		return nil, err
	}
	patient := *httpClient
	patient.Timeout = 0
	response, err := patient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Weir at %s: %w", request.URL.Host, errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return nil, refusal(response, answer)
}

// progressBar shows progress on a terminal. A total of -1 gives a spinner.
func (c *console) progressBar(total int64, what string, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, append(options, progressbar.OptionSetWriter(c.err), progressbar.OptionSetDescription(what),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetVisibility(isTerminal(c.err)))...)
}
