package chdb

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/klauspost/compress/gzip"
	"github.com/rs/zerolog"
)

const (
	libraryVersion = "26.7.3-stable.1"
	libraryFile    = "libchdb.so" // the name on macOS too
	alternatives   = "set CHDB_LIB_PATH to an installed libchdb.so, or name a ClickHouse server with --clickhouse"
)

// A release is the npm package that holds the library for one platform.
type release struct {
	name string
	// integrity pins the tarball. Where it is empty, npm's check against the registry's figure is the only one.
	integrity string
}

var releases = map[string]release{
	"linux/amd64": {
		name:      "lib-linux-x64-gnu",
		integrity: "sha512-XP97mMqnc5tZpKQywR8N7cLTsHNiTmHr30pC5mzo3jWmukjKn2IBa60c2B/gWUNcuFjOMjWoorQICCqBVj5wpw==",
	},
	"linux/arm64":  {name: "lib-linux-arm64-gnu"},
	"darwin/arm64": {name: "lib-darwin-arm64"},
	"darwin/amd64": {name: "lib-darwin-x64"},
}

// Library returns the path of the chDB library: CHDB_LIB_PATH if that is set, or else a copy in the user's cache
// folder, which the first call fetches through npm.
func Library(ctx context.Context, log zerolog.Logger) (string, error) {
	if path := os.Getenv("CHDB_LIB_PATH"); path != "" {
		info, err := os.Stat(path)
		if err != nil {
			return "", fmt.Errorf("CHDB_LIB_PATH: %w", err)
		}
		if info.IsDir() {
			return "", fmt.Errorf("CHDB_LIB_PATH: %s is a folder; name the %s file itself", path, libraryFile)
		}
		return filepath.Abs(path)
	}
	platform := runtime.GOOS + "/" + runtime.GOARCH
	r, ok := releases[platform]
	if !ok {
		return "", fmt.Errorf("the embedded ClickHouse is not published for %s: %s", platform, alternatives)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no folder to keep the embedded ClickHouse in (%w): %s", err, alternatives)
	}
	path, err := r.install(ctx, filepath.Join(cache, "weir", "chdb-"+r.name+"-"+libraryVersion), log)
	if err != nil {
		return "", fmt.Errorf("fetch the embedded ClickHouse: %w; you can also %s", err, alternatives)
	}
	return path, nil
}

// install puts the library in dir unless it is there. The file takes its name only once it is whole and checked.
func (r release) install(ctx context.Context, dir string, log zerolog.Logger) (string, error) {
	path := filepath.Join(dir, libraryFile)
	installed := func() bool {
		_, err := os.Stat(path)
		return err == nil
	}
	if installed() {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	log.Info().Str("folder", dir).Msg("fetching the embedded ClickHouse through npm, once: about 180 MB")
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	if installed() {
		return path, nil
	}

	work := filepath.Join(dir, "download")
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o700)); err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	tarball, err := r.download(ctx, work, log)
	if err != nil {
		return "", err
	}
	if err := r.check(tarball); err != nil {
		return "", err
	}
	log.Info().Msg("unpacking the embedded ClickHouse: about 570 MB")
	unpacked := filepath.Join(work, libraryFile)
	if err := unpack(tarball, unpacked); err != nil {
		return "", err
	}
	return path, os.Rename(unpacked, path)
}

// download runs npm with a cache of its own. That leaves no second copy behind, and the cache's size is the progress.
func (r release) download(ctx context.Context, work string, log zerolog.Logger) (string, error) {
	cache := filepath.Join(work, "cache")
	cmd := exec.CommandContext(ctx, "npm", "pack", "@chdb/"+r.name+"@"+libraryVersion,
		"--cache", cache, "--ignore-scripts", "--loglevel=error")
	cmd.Dir = work
	var output bytes.Buffer
	cmd.Stderr = &output
	done := make(chan error, 1)
	go func() { done <- cmd.Run() }()
	for progress := time.Tick(2 * time.Second); ; {
		select {
		case <-progress:
			log.Info().Int64("received_mb", folderSize(cache)/1e6).Msg("fetching the embedded ClickHouse")
		case err := <-done:
			if err != nil {
				return "", errors.New(strings.TrimSpace(fmt.Sprintf("npm pack: %v %s", err, &output)))
			}
			return filepath.Join(work, "chdb-"+r.name+"-"+libraryVersion+".tgz"), nil
		}
	}
}

func folderSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}

func (r release) check(tarball string) error {
	if r.integrity == "" {
		return nil
	}
	f, err := os.Open(tarball)
	if err != nil {
		return err
	}
	defer f.Close()
	hash := sha512.New()
	if _, err := io.Copy(hash, f); err != nil {
		return err
	}
	if got := "sha512-" + base64.StdEncoding.EncodeToString(hash.Sum(nil)); got != r.integrity {
		return fmt.Errorf("the download's integrity is %s, not %s", got, r.integrity)
	}
	return nil
}

func unpack(tarball, to string) error {
	f, err := os.Open(tarball)
	if err != nil {
		return err
	}
	defer f.Close()
	plain, err := gzip.NewReader(f)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if err != nil {
			return fmt.Errorf("look for %s in the download: %w", libraryFile, err)
		}
		if header.Name != "package/"+libraryFile {
			continue
		}
		out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, archive)
		return errors.Join(err, out.Sync(), out.Close())
	}
}
