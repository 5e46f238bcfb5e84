package chdb

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"
)

// fakeNPM puts an npm on the path that hands over a small package, and returns its release and a count of npm's runs.
func fakeNPM(t *testing.T) (r release, runs func() int) {
	var tarball bytes.Buffer
	zipped := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(zipped)
	headerErr := archive.WriteHeader(&tar.Header{Name: "package/libchdb.so", Size: 7})
	_, writeErr := archive.Write([]byte("library"))
	dir := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\necho >> '%[1]s/runs'\ncp '%[1]s/tarball' chdb-lib-test-%[2]s.tgz\n", dir, libraryVersion)
	if err := errors.Join(headerErr, writeErr, archive.Close(), zipped.Close(),
		os.WriteFile(filepath.Join(dir, "tarball"), tarball.Bytes(), 0o600),
		os.WriteFile(filepath.Join(dir, "npm"), []byte(script), 0o700)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	sum := sha512.Sum512(tarball.Bytes())
	return release{name: "lib-test", integrity: "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}, func() int {
		lines, _ := os.ReadFile(filepath.Join(dir, "runs"))
		return len(lines)
	}
}

func TestTheLibraryIsFetchedOnce(t *testing.T) {
	r, runs := fakeNPM(t)
	dir := t.TempDir()
	var fetching sync.WaitGroup
	for range 4 {
		fetching.Go(func() {
			path, err := r.install(t.Context(), dir, zerolog.Nop())
			if content, _ := os.ReadFile(path); err != nil || string(content) != "library" {
				t.Errorf("got %q, %v", content, err)
			}
		})
	}
	fetching.Wait()
	if runs() != 1 {
		t.Errorf("npm ran %d times", runs())
	}
}

func TestADownloadThatFailsItsCheckIsNotKept(t *testing.T) {
	r, _ := fakeNPM(t)
	r.integrity = "sha512-other"
	dir := t.TempDir()
	if _, err := r.install(t.Context(), dir, zerolog.Nop()); err == nil || !strings.Contains(err.Error(), "integrity") {
		t.Errorf("got %v", err)
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 || left[0].Name() != "lock" {
		t.Errorf("left behind: %v", left)
	}
}

func TestWithoutNPMTheErrorNamesBothAlternatives(t *testing.T) {
	for _, variable := range []string{"PATH", "HOME", "XDG_CACHE_HOME"} {
		t.Setenv(variable, t.TempDir())
	}
	t.Setenv("CHDB_LIB_PATH", "")
	_, err := Library(t.Context(), zerolog.Nop())
	for _, name := range []string{"npm", "CHDB_LIB_PATH", "--clickhouse"} {
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%v does not name %s", err, name)
		}
	}
}
