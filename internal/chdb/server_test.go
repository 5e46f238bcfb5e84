package chdb_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/chdb"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
)

// connect names no database. With auth it logs in as another user.
func connect(t *testing.T, dsn string, auth ...clickhouse.Auth) driver.Conn {
	t.Helper()
	options, err := clickhouse.ParseDSN(dsn)
	expect.NoError(t, err)
	options.Auth.Database = ""
	if len(auth) > 0 {
		options.Auth = auth[0]
	}
	conn, err := clickhouse.Open(options)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func store(t *testing.T, dsn string) {
	t.Helper()
	conn := connect(t, dsn)
	expect.NoError(t, conn.Exec(t.Context(), "CREATE DATABASE weir"))
	expect.NoError(t, conn.Exec(t.Context(), "CREATE TABLE weir.t ENGINE = MergeTree ORDER BY n AS SELECT 42 AS n"))
}

func expectStored(t *testing.T, dsn string) {
	t.Helper()
	var n uint8
	if err := connect(t, dsn).QueryRow(t.Context(), "SELECT n FROM weir.t").Scan(&n); err != nil || n != 42 {
		t.Fatalf("read %d, %v", n, err)
	}
}

func TestAKilledEngineComesBackWithItsData(t *testing.T) {
	s := chdbtest.Start(t)
	dsn, pid := s.DSN(), s.PID()
	store(t, dsn)
	expect.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	expect.Eventually(t, "it is restarted", func() bool { return s.PID() != pid })
	expectStored(t, dsn)
}

func TestOnlyCloseStopsTheEngine(t *testing.T) {
	s := chdbtest.Start(t)
	pid := s.PID()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		expect.NoError(t, syscall.Kill(pid, signal))
	}
	store(t, s.DSN())
	if s.PID() != pid {
		t.Error("a signal ended the engine")
	}
	expect.NoError(t, s.Close())
	if syscall.Kill(pid, 0) == nil {
		t.Error("the engine outlived Close")
	}
}

func TestAClientWithoutThePasswordGetsNothingAndStopsNothing(t *testing.T) {
	s := chdbtest.Start(t)
	pid := s.PID()
	store(t, s.DSN())
	for _, auth := range []clickhouse.Auth{{Username: "default"}, {Username: "weir", Password: "wrong"}, {Username: "nobody"}} {
		if connect(t, s.DSN(), auth).Ping(t.Context()) == nil {
			t.Errorf("%+v was let in", auth)
		}
	}
	dsn, err := url.Parse(s.DSN())
	expect.NoError(t, err)
	for _, said := range []string{"", "\x00\x09half", "GET / HTTP/1.1\r\n\r\n"} {
		conn, err := net.Dial("tcp", dsn.Host)
		expect.NoError(t, err)
		_, err = io.WriteString(conn, said)
		expect.NoError(t, errors.Join(err, conn.(*net.TCPConn).CloseWrite()))
		_, _ = io.Copy(io.Discard, conn) // The engine may reset it.
		expect.NoError(t, conn.Close())
	}
	expectStored(t, s.DSN())
	expect.Equal(t, "the engine's process", s.PID(), pid)
}

func TestAnEngineWhosePortIsTakenSaysSoAndTriesAgain(t *testing.T) {
	var log expect.Log
	s, err := chdb.Start(t.Context(), chdb.Config{Dir: t.TempDir(), Log: zerolog.New(&log)})
	expect.NoError(t, err)
	defer s.Close()
	dsn, err := url.Parse(s.DSN())
	expect.NoError(t, err)
	var taken net.Listener
	var pid int
	expect.Eventually(t, "the port is taken", func() bool {
		if latest := s.PID(); latest != pid { // A restart may win the race for the port.
			pid = latest
			expect.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		}
		taken, err = net.Listen("tcp", dsn.Host)
		return err == nil
	})
	expect.Eventually(t, "the cause is logged", func() bool { return strings.Contains(log.String(), "Address already in use") })
	expect.NoError(t, taken.Close())
	expect.Eventually(t, "it is restarted", func() bool { return s.PID() != pid })
	store(t, s.DSN())
}

func TestTheFolderIsPrivateAndHasOneOwner(t *testing.T) {
	cfg := chdb.Config{Dir: filepath.Join(t.TempDir(), "a <folder> & more")}
	s, err := chdb.Start(t.Context(), cfg)
	expect.NoError(t, err)
	defer s.Close()
	store(t, s.DSN())
	if _, err := chdb.Start(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second engine: %v", err)
	}
	expect.NoError(t, s.Close())

	dsn, err := url.Parse(s.DSN())
	expect.NoError(t, err)
	password, _ := dsn.User.Password()
	expect.NoError(t, filepath.Walk(cfg.Dir, func(path string, info fs.FileInfo, err error) error {
		expect.NoError(t, err)
		if info.Mode()&fs.ModeSymlink == 0 && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		if content, _ := os.ReadFile(path); strings.Contains(string(content), password) {
			t.Errorf("%s holds the password", path)
		}
		return nil
	}))
}

func TestMemoryIsCapped(t *testing.T) {
	s, err := chdb.Start(t.Context(), chdb.Config{Dir: t.TempDir(), MaxMemory: 400 << 20})
	expect.NoError(t, err)
	defer s.Close()
	err = connect(t, s.DSN()).Exec(t.Context(), "SELECT length(groupArray(number)) FROM numbers(100000000)")
	if err == nil || !strings.Contains(err.Error(), "memory limit") {
		t.Errorf("got %v", err)
	}
}

func TestAKilledParentLeavesNoOrphan(t *testing.T) {
	if dir := os.Getenv("PARENT_OF"); dir != "" {
		s, err := chdb.Start(t.Context(), chdb.Config{Dir: dir})
		expect.NoError(t, err)
		store(t, s.DSN())
		fmt.Println("stored")
		time.Sleep(5 * time.Minute)
		return
	}
	dir := t.TempDir()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "PARENT_OF="+dir)
	output, err := parent.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, parent.Start())
	line, _ := bufio.NewReader(output).ReadString('\n')
	expect.NoError(t, parent.Process.Kill())
	_ = parent.Wait()
	if line != "stored\n" {
		t.Fatalf("the parent said %q", line)
	}

	// An engine cannot start while an earlier one holds the folder.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s, err := chdb.Start(ctx, chdb.Config{Dir: dir})
	expect.NoError(t, err)
	defer s.Close()
	expectStored(t, s.DSN())
}

func TestAFileThatIsNoLibraryIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "libchdb.so")
	t.Setenv("CHDB_LIB_PATH", path)
	for _, cause := range []string{"CHDB_LIB_PATH", "load " + path} {
		if _, err := chdb.Start(t.Context(), chdb.Config{Dir: t.TempDir()}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
		expect.NoError(t, os.WriteFile(path, []byte("text"), 0o600))
	}
}
