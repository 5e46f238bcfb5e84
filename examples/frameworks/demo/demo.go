// Package demo is what the examples share: an enforcer with one key, and a server that stops cleanly. Run one, then:
//
//	curl -i -H 'Authorization: Bearer demo-key' http://127.0.0.1:8000/hello
package demo

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/weirmeter/weir/pkg/enforcer"
	"github.com/weirmeter/weir/pkg/policy"
)

//go:embed policy.yaml
var source []byte

// Enforcer returns one that stands alone. To join a fleet, set NATS in place of Policy and Keys.
func Enforcer(ctx context.Context, dataDir string) (*enforcer.Enforcer, error) {
	p, err := policy.Parse("policy.yaml", source)
	if err != nil {
		return nil, err
	}
	return enforcer.New(ctx, enforcer.Config{
		DataDir: dataDir,
		Policy:  p,
		Keys:    map[string]enforcer.Identity{"demo-key": {Account: "acme", Plan: "free"}},
	})
}

// Serve runs the routes until a signal.
func Serve(routes func(*enforcer.Enforcer) http.Handler) {
	address := flag.String("listen", "127.0.0.1:8000", "where to listen")
	dataDir := flag.String("data", "weir-data", "the enforcer's folder")
	flag.Parse()
	if err := serve(*address, *dataDir, routes); err != nil {
		log.Fatal(err)
	}
}

func serve(address, dataDir string, routes func(*enforcer.Enforcer) http.Handler) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	e, err := Enforcer(ctx, dataDir)
	if err != nil {
		return err
	}
	server := &http.Server{Addr: address, Handler: routes(e), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	log.Printf("try: curl -i -H 'Authorization: Bearer demo-key' http://%s/hello", address)
	select {
	case err = <-failed:
	case <-ctx.Done():
		stop() // a second signal exits at once
		err = server.Shutdown(context.Background())
	}
	return errors.Join(err, e.Close())
}
