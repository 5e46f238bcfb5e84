// Package chdbtest gives tests a real ClickHouse: one engine for the test binary, and a database for each test.
//
//	func TestMain(m *testing.M) { chdbtest.Main(m) }
package chdbtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/chdb"
	"github.com/weirmeter/weir/internal/expect"
)

var (
	// dir is set by Main, which alone can remove it.
	dir       string
	started   *chdb.Server
	databases atomic.Int64

	shared = sync.OnceValues(func() (_ *chdb.Server, err error) {
		if dir == "" {
			return nil, errors.New("call chdbtest.Main from TestMain")
		}
		started, err = chdb.Start(context.Background(), chdb.Config{Dir: dir, Log: zerolog.New(os.Stderr)})
		return started, err
	})
)

// Main runs the tests, then stops the shared engine if one of them used it and removes its data.
func Main(m *testing.M) {
	var err error
	if dir, err = os.MkdirTemp("", "weir-chdb-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
	if started != nil {
		_ = started.Close()
	}
}

// DSN creates an empty database on the shared engine, and drops it when the test ends.
func DSN(t testing.TB) string {
	t.Helper()
	server, err := shared()
	expect.NoError(t, err)
	suffix := fmt.Sprintf("_%d", databases.Add(1))
	exec(t, server, "CREATE DATABASE IF NOT EXISTS weir"+suffix)
	t.Cleanup(func() { exec(t, server, "DROP DATABASE IF EXISTS weir"+suffix) })
	return server.DSN() + suffix
}

// Start runs an engine for one test alone, which may kill it.
func Start(t testing.TB) *chdb.Server {
	t.Helper()
	server, err := chdb.Start(t.Context(), chdb.Config{Dir: t.TempDir(), Log: zerolog.New(zerolog.NewTestWriter(t))})
	expect.NoError(t, err)
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

func exec(t testing.TB, server *chdb.Server, statement string) {
	t.Helper()
	options, err := clickhouse.ParseDSN(server.DSN())
	expect.NoError(t, err)
	options.Auth.Database = ""
	conn, err := clickhouse.Open(options)
	expect.NoError(t, err)
	defer conn.Close()
	expect.NoError(t, conn.Exec(context.Background(), statement))
}
