package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/weirmeter/weir/internal/api/upkeepapi"
	"github.com/weirmeter/weir/internal/verify"
)

// check holds the flags of verify and rebuild.
type check struct {
	Wait   time.Duration `default:"1m" env:"-" help:"How long a request may be in flight. A counter is too high only if it stands still for that long (default: ${default})."`
	Format string        `short:"o" default:"text" enum:"text,json" env:"-" help:"How to print: ${enum}."`
	client
}

type (
	verifyCommand  struct{ check }
	rebuildCommand struct{ check }
)

func (v *verifyCommand) Run(c *console) error {
	return v.run(c, "/v1/verify", "`weir rebuild` derives rollups and counters from the raw events again")
}

func (r *rebuildCommand) Run(c *console) error {
	return r.run(c, "/v1/rebuild", "a busy counter is mended in steps, so run it again")
}

func (k *check) run(c *console, path, advice string) error {
	if k.Wait < time.Second || k.Wait > 24*time.Hour {
		return errors.New("--wait must be from 1s to 24h")
	}
	f, err := k.follow(c, path)
	if err != nil {
		return err
	}
	if k.Format == "json" {
		err = writeJSON(c.out, f)
	} else {
		sayFindings(c, f)
	}
	if n := len(f.Rollups) + len(f.Differences); n > 0 {
		return fmt.Errorf("found %s: %s", counted(n, "difference"), advice)
	}
	return err
}

func sayFindings(c *console, f *verify.Findings) {
	name := func(d verify.CounterDifference) string {
		if d.Key != "" {
			return fmt.Sprintf("%s of %s, key %s", d.Limit, d.Account, d.Key)
		}
		return d.Limit + " of " + d.Account
	}
	for _, d := range f.Mended {
		c.sayf("Moved the counter %s from %s to %s.", name(d), d.Live, d.Ledger)
	}
	for _, row := range f.Rollups {
		c.sayf("Rollup %s.", row)
	}
	for _, d := range f.Differences {
		if c.sayf("Counter %s: the raw events give %s, and the live counter has %s.", name(d), d.Ledger, d.Live); d.Expected != "" {
			c.sayf("  A small difference is expected if %s.", d.Expected)
		}
	}
	if len(f.Rollups)+len(f.Differences) == 0 {
		c.sayf("No differences between the raw events, the rollups and %s.", counted(f.Compared, "live counter"))
	}
	if f.Busy > 0 {
		c.sayf("In use, so a small excess would not show: %s.", counted(f.Busy, "counter"))
	}
	if f.Expired > 0 {
		c.sayf("Older than the raw events, so not compared: %s.", counted(f.Expired, "counter"))
	}
	if f.SetAsideTotal > 0 {
		c.sayf("Set aside as unreadable, and not counted: %s. The latest:", counted(int(f.SetAsideTotal), "message"))
	}
	for _, m := range f.SetAside {
		c.sayf("  %s, place %d: %s", stamp(m.Time), m.Seq, m.Cause)
	}
}

// follow shows progress until the findings come.
func (k *check) follow(c *console, path string) (*verify.Findings, error) {
	answer, err := k.stream(http.MethodPost, path, nil, upkeepapi.UpkeepOptions{WaitSeconds: int((k.Wait + time.Second - 1) / time.Second)})
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	bar := c.progressBar(-1, "Starting", progressbar.OptionSetElapsedTime(true))
	defer bar.Close()
	for lines := json.NewDecoder(answer); ; {
		var line upkeepapi.UpkeepLine
		switch err := lines.Decode(&line); {
		case err != nil:
			return nil, fmt.Errorf("the answer ended before its findings: %w", err)
		case line.Error != "":
			return nil, errors.New(line.Error)
		case line.Findings != nil:
			return line.Findings, nil
		case line.Progress != nil && line.Progress.Total > 0:
			bar.Describe(fmt.Sprintf("%s: %d of %d", line.Progress.Name, line.Progress.Done, line.Progress.Total))
		case line.Progress != nil:
			bar.Describe(line.Progress.Name)
		}
	}
}
