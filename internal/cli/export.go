package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/schollz/progressbar/v3"

	"github.com/weirmeter/weir/internal/export"
)

type exportCommand struct {
	What     string `arg:"" enum:"usage,quota,statements,focus" help:"One of ${enum}."`
	Period   string `placeholder:"MONTH" help:"The month that periods start in, as 2026-06 (default: each account's current period)."`
	Format   string `short:"o" env:"WEIR_EXPORT_FORMAT" placeholder:"FORMAT" help:"csv, jsonl or parquet (default: the ending of --out, else csv)."`
	Out      string `placeholder:"FILE" help:"The file to write, which appears only when complete (default: standard output)."`
	Account  string `help:"Only this account."`
	Window   string `help:"For usage: day gives a row for each day."`
	Provider string `placeholder:"NAME" help:"For focus: your company's name."`
	Service  string `placeholder:"NAME" help:"For focus: your product's name."`
	client
}

func (e *exportCommand) Run(c *console) error {
	if ending := strings.ToLower(strings.TrimPrefix(filepath.Ext(e.Out), ".")); export.MediaTypes[export.Format(ending)] != "" {
		e.Format = cmp.Or(e.Format, ending)
	}
	if e.Out == "" || e.Out == "-" {
		if e.Format == string(export.Parquet) && isTerminal(c.out) {
			return fmt.Errorf("parquet is not text: give --out %s.parquet", e.What)
		}
		_, err := e.download(c, c.out)
		return err
	}
	if info, err := os.Stat(e.Out); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file: name one, or leave --out off and redirect", e.Out)
	}
	file, err := renameio.NewPendingFile(e.Out, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(e.Out)))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", e.Out, err)
	}
	defer func() { _ = file.Cleanup() }()
	size, err := e.download(c, file)
	if err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	c.notef("Wrote %s to %s.", counted(int(size), "byte"), e.Out)
	return nil
}

func (e *exportCommand) download(c *console, w io.Writer) (int64, error) {
	query := params("period", e.Period, "format", e.Format, "account", e.Account, "window", e.Window, "provider", e.Provider, "service", e.Service)
	answer, err := e.stream(http.MethodGet, "/v1/exports/"+e.What, query, nil)
	if err != nil {
		return 0, err
	}
	defer answer.Close()
	if isTerminal(c.err) && !isTerminal(w) {
		bar := c.progressBar(-1, "Exporting "+e.What, progressbar.OptionShowBytes(true), progressbar.OptionShowCount(),
			progressbar.OptionShowTotalBytes(false), progressbar.OptionSetRenderBlankState(true))
		defer bar.Close()
		w = io.MultiWriter(w, bar)
	}
	size, err := io.Copy(w, answer)
	if err != nil {
		return 0, fmt.Errorf("the export broke off after %s, and Weir's log may say why: %w", counted(int(size), "byte"), err)
	}
	return size, nil
}
