// Command natsnode is a NATS server that the end-to-end tests can kill. Its token is WEIR_NATS_TOKEN.
package main

import (
	"context"
	"flag"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/natsd"
)

func main() {
	o := natsd.Options{Token: os.Getenv("WEIR_NATS_TOKEN"), Log: zerolog.New(os.Stderr).Level(zerolog.WarnLevel).With().Timestamp().Logger()}
	var cluster natsd.Cluster
	flag.StringVar(&o.Dir, "data", "", "the store's folder")
	flag.StringVar(&o.Listen, "listen", "", "the address for clients")
	flag.StringVar(&cluster.Node, "node", "", "this node's name in a cluster")
	flag.StringVar(&cluster.Listen, "route", "", "the address for peers")
	peers := flag.String("peers", "", "every node's -route, with commas")
	flag.Parse()
	if cluster.Node != "" {
		cluster.Peers, o.Cluster = strings.Split(*peers, ","), &cluster
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	server, err := natsd.Start(ctx, o)
	if err != nil {
		o.Log.Fatal().Err(err).Msg("cannot start")
	}
	<-ctx.Done()
	server.Close()
}
