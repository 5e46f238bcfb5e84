package natsd_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/weirmeter/weir/internal/natsd"
)

func start(t *testing.T, o natsd.Options) *natsd.Server {
	t.Helper()
	s, err := natsd.Start(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func TestWithNoAddressItOpensNoPort(t *testing.T) {
	dir := t.TempDir()
	s := start(t, natsd.Options{Dir: dir})
	if s.URL() != "" {
		t.Errorf("listens on %s", s.URL())
	}
	nc, err := nats.Connect("", nats.InProcessServer(s))
	if err != nil {
		t.Fatal(err)
	}
	nc.Close()
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the store is not private: %v", err)
	}
}

func TestThePortNeedsTheToken(t *testing.T) {
	s := start(t, natsd.Options{Dir: t.TempDir(), Listen: "127.0.0.1:0", Token: "right"})
	for token, want := range map[string]error{"": nats.ErrAuthorization, "wrong": nats.ErrAuthorization, "right": nil} {
		nc, err := nats.Connect(s.URL(), nats.Token(token))
		if nc.Close(); !errors.Is(err, want) {
			t.Errorf("token %q: %v", token, err)
		}
	}
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	used := t.TempDir()
	taken := strings.TrimPrefix(start(t, natsd.Options{Dir: used, Listen: "127.0.0.1:0", Token: "t"}).URL(), "nats://")
	for want, o := range map[string]natsd.Options{
		"no folder":              {},
		"in use by another":      {Dir: used},
		"needs a token":          {Dir: t.TempDir(), Listen: "127.0.0.1:0"},
		"missing port":           {Dir: t.TempDir(), Listen: "127.0.0.1", Token: "t"},
		"not a number":           {Dir: t.TempDir(), Listen: "127.0.0.1:70000", Token: "t"},
		"address already in use": {Dir: t.TempDir(), Listen: taken, Token: "t"},
	} {
		if _, err := natsd.Start(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
