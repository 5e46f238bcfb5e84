package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/schollz/progressbar/v3"

	"github.com/weirmeter/weir/internal/chdb"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/natsd"
	"github.com/weirmeter/weir/internal/service"
	"github.com/weirmeter/weir/internal/service/daemon"
)

// reachTimeout bounds the wait for servers that do not answer.
const reachTimeout = 30 * time.Second

type restoreCommand struct {
	File       string `arg:"" help:"An archive from weir backup."`
	Check      bool   `env:"-" help:"Only check that the archive is whole."`
	Data       string `default:"./weir-data" placeholder:"DIR" help:"The new data folder, for the embedded servers (default: ${default})."`
	ClickHouse string `name:"clickhouse" placeholder:"DSN" help:"A ClickHouse database to fill in place of the embedded one."`
	NATS       string `name:"nats" placeholder:"URL" help:"A NATS server to fill in place of the embedded one."`
	NATSToken  string `name:"nats-token" placeholder:"TOKEN" help:"What to present to --nats. Prefer the variable."`
	daemon.NATSCredentials
	daemon.ClickHouseTLS
}

func (r *restoreCommand) Run(c *console) (err error) {
	file, err := os.Open(r.File)
	if err != nil {
		return err
	}
	defer file.Close()
	archive, err := openArchive(c, file)
	if err != nil {
		return fmt.Errorf("cannot use %s: %w", r.File, err)
	}
	if r.Check {
		c.sayf("%s is whole, and was taken at %s.", r.File, stamp(archive.Taken))
		return nil
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	p := daemon.NewProcess(zerolog.New(zerolog.SyncWriter(zerolog.ConsoleWriter{Out: c.err, NoColor: true, PartsExclude: []string{"time"}})).Level(zerolog.WarnLevel))
	defer func() { err = errors.Join(err, p.Close()) }()
	servers, err := r.startEmbedded(ctx, p)
	if err != nil {
		return err
	}
	reach, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	b, err := servers.Connect(reach, p, "restore")
	if err != nil {
		return err
	}
	if r.ClickHouse != "" {
		servers.ClickHouseTLS = r.ClickHouseTLS
	}
	l, err := ledger.OpenTrusting(reach, servers.ClickHouse, servers.ClickHouseCA, p.Log)
	if err != nil {
		return err
	}
	p.Defer(l.Close)
	bar := c.progressBar(archive.Size(), "Restoring", progressbar.OptionShowBytes(true))
	err = archive.Restore(ctx, l, b, p.Log, bar)
	if _ = bar.Close(); err == nil {
		c.sayf("Restored Weir as it was at %s. Start it, and run `weir verify`.", stamp(archive.Taken))
	}
	return err
}

// startEmbedded starts the servers that no flag names, where `weir up` keeps them and under its lock.
func (r *restoreCommand) startEmbedded(ctx context.Context, p *daemon.Process) (servers daemon.BackendFlags, err error) {
	servers.NATSFlags = daemon.NATSFlags{NATS: r.NATS, NATSToken: r.NATSToken, NATSCredentials: r.NATSCredentials}
	if servers.ClickHouse = r.ClickHouse; r.NATS != "" && r.ClickHouse != "" {
		return servers, nil
	}
	natsDir, clickHouseDir, err := service.Folder(r.Data).Hold(p)
	if err != nil {
		return servers, err
	}
	if r.NATS == "" {
		server, err := natsd.Start(ctx, natsd.Options{Dir: natsDir, Token: r.NATSToken, Log: p.Log})
		if err != nil {
			return servers, err
		}
		p.DeferFunc(server.Close)
		servers.Embedded = server
	}
	if r.ClickHouse == "" {
		server, err := chdb.Start(ctx, chdb.Config{Dir: clickHouseDir, Log: p.Log})
		if err != nil {
			return servers, err
		}
		p.Defer(server.Close)
		servers.ClickHouse = server.DSN()
	}
	return servers, nil
}
