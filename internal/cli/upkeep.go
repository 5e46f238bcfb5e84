package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/schollz/progressbar/v3"
)

type upkeepCommands struct {
	Verify  verifyCommand  `cmd:"" help:"Compare rollups and live counters with the raw events."`
	Rebuild rebuildCommand `cmd:"" help:"Derive rollups and live counters from the raw events again."`
	Backup  backupCommand  `cmd:"" help:"Copy a running Weir into one archive."`
	Restore restoreCommand `cmd:"" help:"Fill a new data folder, or empty servers, from a backup."`
}

// postPatiently returns an answer that may take any time.
func (c *client) postPatiently(path string, body any) (io.ReadCloser, error) {
	request, err := c.request(http.MethodPost, path, nil, body)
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

// upkeepBar shows progress on a terminal. A total of -1 gives a spinner.
func (c *console) upkeepBar(total int64, what string, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, append(options, progressbar.OptionSetWriter(c.err), progressbar.OptionSetDescription(what),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetVisibility(isTerminal(c.err)))...)
}
