package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/schollz/progressbar/v3"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api/ingestapi"
	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/internal/eventfile"
	"github.com/weirmeter/weir/pkg/policy"
)

// An import's batch ends with the event that takes it to either bound.
const (
	importEvents = 5000
	importBytes  = 1 << 20
	// importPatience is how long a batch is sent again while Weir cannot take it.
	importPatience = 2 * time.Minute
)

type eventsCommand struct {
	Import eventsImport `cmd:"" help:"Load events from JSON Lines or CSV. It is safe to run twice."`
}

// zoning is the flag of commands that read times as people write them.
type zoning struct {
	TZ string `name:"tz" placeholder:"ZONE" help:"The IANA zone of dates, and of times that have no offset."`
}

func (z zoning) zone() (*time.Location, error) {
	if z.TZ == "" {
		return nil, nil
	}
	return accounts.LoadZone(z.TZ)
}

type eventsImport struct {
	File   string `arg:"" help:"A JSON Lines or CSV file, or - for standard input."`
	Source string `default:"import" help:"The source of rows that name none (default: ${default})."`
	Type   string `help:"The type of rows that name none."`
	zoning
	client

	batch     []byte
	lines     []int // of each event in batch
	sent      int
	unmetered map[string]bool
}

func (e *eventsImport) Run(c *console) (err error) {
	options := eventfile.Options{Source: e.Source, Type: e.Type}
	if options.Zone, err = e.zone(); err != nil {
		return err
	}
	if options.Meters, err = e.meters(); err != nil {
		return err
	}
	file := c.in
	if e.File != "-" {
		opened, err := os.Open(e.File)
		if err != nil {
			return err
		}
		defer opened.Close()
		file = opened
	}
	e.unmetered = map[string]bool{}
	if err := e.load(c, file, options); err != nil && e.sent > 0 {
		return fmt.Errorf("%s: %w\nThe first %s got in. Import the whole file again once that is mended", e.File, err, counted(e.sent, "event"))
	} else if err != nil {
		return fmt.Errorf("%s: %w", e.File, err)
	}
	c.sayf("Imported %s. Any that Weir already had count once.", counted(e.sent, "event"))
	for _, kind := range slices.Sorted(maps.Keys(e.unmetered)) {
		c.notef("No meter reads the type %q. Its events are stored, and count once one does.", kind)
	}
	return nil
}

func (e *eventsImport) meters() (map[string]*policy.Meter, error) {
	var text []byte
	err := e.call(http.MethodGet, "/v1/policy", nil, nil, &text)
	if problem, ok := errors.AsType[*huma.ErrorModel](err); ok && problem.Status == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	rules, err := policy.Parse("the policy", text)
	if err != nil {
		return nil, err
	}
	return rules.Meters, nil
}

func (e *eventsImport) load(c *console, file io.Reader, options eventfile.Options) error {
	bar := c.progressBar(int64(max(countLines(file), 1)), "Importing events", progressbar.OptionShowCount())
	defer func() { _ = bar.Finish() }()
	var failed error // is not the fault of the line that was read last
	err := eventfile.Read(file, options, func(line int, event cloudevent.Event) error {
		e.batch, e.lines = append(event.AppendJSON(e.batch), ','), append(e.lines, line)
		if len(e.lines) == importEvents || len(e.batch) >= importBytes {
			failed = e.flush()
			bar.ChangeMax(max(bar.GetMax(), line+1))
			_ = bar.Set(line)
		}
		return failed
	})
	switch {
	case failed != nil:
		return failed
	case err != nil || len(e.lines) == 0:
		return err
	}
	return e.flush()
}

// countLines returns 0 for a pipe or a device, which cannot be read twice and may never end.
func countLines(from io.Reader) (n int) {
	file, ok := from.(*os.File)
	if ok {
		info, err := file.Stat()
		ok = err == nil && info.Mode().IsRegular()
	}
	for buffer, offset := make([]byte, 1<<20), int64(0); ok; offset += int64(len(buffer)) {
		read, err := file.ReadAt(buffer, offset)
		n, ok = n+bytes.Count(buffer[:read], []byte("\n")), err == nil
	}
	return n
}

func (e *eventsImport) flush() error {
	body := json.RawMessage(slices.Concat([]byte("["), e.batch[:len(e.batch)-1], []byte("]")))
	var answer ingestapi.AcceptedEvents
	for deadline := time.Now().Add(importPatience); ; time.Sleep(time.Second) {
		err := e.call(http.MethodPost, "/v1/events", nil, body, &answer)
		if err == nil {
			break
		}
		problem, ok := errors.AsType[*huma.ErrorModel](err)
		if ok && problem.Status == http.StatusServiceUnavailable && time.Now().Before(deadline) {
			continue
		}
		var row uint
		if ok && len(problem.Errors) > 0 {
			if _, err := fmt.Sscanf(problem.Errors[0].Location, ingestapi.RowLocation, &row); err == nil && row < uint(len(e.lines)) {
				return fmt.Errorf("line %d: %s", e.lines[row], problem.Errors[0].Message)
			}
		}
		return err
	}
	for _, kind := range answer.Unmetered {
		e.unmetered[kind] = true
	}
	e.sent, e.batch, e.lines = e.sent+len(e.lines), e.batch[:0], e.lines[:0]
	return nil
}
