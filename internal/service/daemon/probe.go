package daemon

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

// A probeFlag makes the program a health check, for an image that has no shell or curl.
type probeFlag string

func (probeFlag) BeforeReset(command *kong.Context, at *kong.Path) error {
	status := 0
	if err := probe(fmt.Sprint(command.FlagValue(at.Flag))); err != nil {
		command.Errorf("%s", err)
		status = 1 // Docker reserves other statuses, and kong would give a mistake in a flag 80.
	}
	command.Exit(status)
	return nil
}

func probe(url string) error {
	response, err := (&http.Client{Timeout: 4 * time.Second}).Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		cause, _ := io.ReadAll(io.LimitReader(response.Body, 1024)) // The status says enough without it.
		return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(cause)))
	}
	return nil
}
