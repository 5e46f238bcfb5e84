package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/schollz/progressbar/v3"

	"github.com/weirmeter/weir/internal/backup"
)

type backupCommand struct {
	File string `arg:"" help:"The archive to write. It appears only when complete, and replaces only an earlier backup."`
	client
}

func (b *backupCommand) Run(c *console) error {
	if err := backup.CheckReplaceable(b.File); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(b.File, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(b.File)))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", b.File, err)
	}
	defer func() { _ = file.Cleanup() }()
	answer, err := b.stream(http.MethodPost, "/v1/backup", nil, nil)
	if err != nil {
		return err
	}
	defer answer.Close()
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(interrupted, func() { _ = answer.Close() }) // so that the part written is removed

	bar := c.progressBar(-1, "Backing up", progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionShowTotalBytes(false))
	size, err := io.Copy(io.MultiWriter(file, bar), answer)
	if _ = bar.Close(); interrupted.Err() != nil {
		return errors.New("interrupted: no backup was written")
	} else if err != nil {
		return fmt.Errorf("the backup broke off after %s, and Weir's log may say why: %w", counted(int(size), "byte"), err)
	}
	archive, err := openArchive(c, file.File)
	if err != nil {
		return fmt.Errorf("the backup is unusable: %w", err)
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	c.notef("Wrote %s to %s, with everything up to %s. Keep it private: it holds the hashing secret.", counted(int(size), "byte"), b.File, stamp(archive.Taken))
	return nil
}

func openArchive(c *console, file *os.File) (*backup.Archive, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a plain file")
	}
	bar := c.progressBar(info.Size(), "Checking", progressbar.OptionShowBytes(true))
	defer bar.Close()
	return backup.Open(file, info.Size(), bar)
}
