package service

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/weirmeter/weir/internal/service/daemon"
)

const (
	adminTokenFile   = "admin-token"
	natsTokenFile    = "nats-token"
	apiAddressFile   = "api-address"
	natsFolder       = "nats"
	clickHouseFolder = "clickhouse"
)

// A Folder is the data folder of `weir up`. The client reads it too.
type Folder string

// AdminToken returns the generated admin token, or "" if there is none.
func (f Folder) AdminToken() (string, error) { return f.read(adminTokenFile) }

// APIAddress returns where the `weir up` that uses the folder serves its API, or "" if none does.
func (f Folder) APIAddress() (string, error) { return f.read(apiAddressFile) }

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

func (f Folder) read(name string) (string, error) {
	text, err := os.ReadFile(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(text)), err
}

func (f Folder) write(name, line string) error {
	return renameio.WriteFile(f.path(name), []byte(line+"\n"), 0o600, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(string(f)))
}

// lock creates the folder if need be, and holds it until the process closes.
func (f Folder) lock(p *daemon.Process) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return fmt.Errorf("--data: %w", err)
	}
	lock := flock.New(f.path("lock"))
	if held, err := lock.TryLock(); err != nil {
		return fmt.Errorf("--data: %w", err)
	} else if !held {
		return fmt.Errorf("another `weir up` is using %s, or a restore is: stop it, or give --data a folder that is not in use", f)
	}
	p.Defer(lock.Close)
	return nil
}

// Hold locks the folder as `weir up` does, and returns where the embedded servers keep their data.
func (f Folder) Hold(p *daemon.Process) (natsDir, clickHouseDir string, err error) {
	return f.path(natsFolder), f.path(clickHouseFolder), f.lock(p)
}

// token returns given or, if that is empty, the token in the named file, which it generates the first time.
func (f Folder) token(name, given string) (string, error) {
	if given != "" {
		return given, nil
	}
	token, err := f.read(name)
	if err != nil {
		return "", err
	}
	if token != "" {
		return token, os.Chmod(f.path(name), 0o600)
	}
	token = strings.ToLower(rand.Text())
	return token, f.write(name, token)
}

// announce lets the client find the API, whatever port it has, until the process closes.
func (f Folder) announce(p *daemon.Process, address string) error {
	p.DeferFunc(func() { _ = os.Remove(f.path(apiAddressFile)) }) // The next start replaces it anyway.
	return f.write(apiAddressFile, address)
}
