package ledger

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/events"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

func open(t testing.TB, dsn string) *Ledger {
	t.Helper()
	l, err := Open(t.Context(), dsn, zerolog.New(zerolog.NewTestWriter(t)))
	expect.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// migrated returns an empty ledger, whose tables are synced to disk only for a benchmark.
func migrated(t testing.TB, dsn string) *Ledger {
	t.Helper()
	l, options := open(t, dsn), tableOptions{Durable: "fsync_after_insert = 0"}
	if _, timed := t.(*testing.B); timed {
		options.Durable = durable
	}
	for version := range migrations {
		expect.NoError(t, l.apply(t.Context(), version+1, options))
	}
	return l
}

func encode(t testing.TB, batches ...events.Batch) (encoded [][]byte) {
	t.Helper()
	for _, b := range batches {
		data, err := b.Encode()
		expect.NoError(t, err)
		encoded = append(encoded, data)
	}
	return encoded
}

func put(t testing.TB, l *Ledger, batches ...events.Batch) {
	t.Helper()
	putEncoded(t, l, encode(t, batches...))
}

func putEncoded(t testing.TB, l *Ledger, batches [][]byte) {
	t.Helper()
	rows := newEventRows()
	for _, data := range batches {
		expect.NoError(t, rows.add(data, time.Now()))
	}
	expect.NoError(t, l.insertEvents(t.Context(), rows))
}

func scalar[T any](t testing.TB, l *Ledger, query string) (value T) {
	t.Helper()
	expect.NoError(t, l.conn.QueryRow(t.Context(), query).Scan(&value))
	return value
}

func at(text string) time.Time {
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		panic(err)
	}
	return t
}

func TestProcessesStartTogetherOnAMissingDatabase(t *testing.T) {
	t.Parallel()
	dsn := chdbtest.DSN(t) + "-new"
	var started sync.WaitGroup
	for range 6 {
		started.Go(func() {
			l, err := Open(t.Context(), dsn, zerolog.Nop())
			if err != nil {
				t.Error(err)
				return
			}
			defer l.Close()
			if err := l.Migrate(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	started.Wait()
	l := open(t, dsn)
	expect.NoError(t, l.Ping(t.Context()))
	if version, err := l.version(t.Context()); err != nil || version != len(migrations) {
		t.Fatalf("version %d, %v", version, err)
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	t.Parallel()
	dsn := chdbtest.DSN(t)
	l := migrated(t, dsn)
	expect.NoError(t, l.conn.Exec(t.Context(), "INSERT INTO migrations (version) SELECT 999"))
	_, opening := Open(t.Context(), dsn, zerolog.Nop())
	for _, err := range []error{opening, l.Migrate(t.Context())} {
		if err == nil || !strings.Contains(err.Error(), "version 999") {
			t.Errorf("got %v", err)
		}
	}
}

func TestOpenKeepsThePasswordOutOfErrors(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, dsn := range []string{
		"clickhouse://u:hunter2@127.0.0.1:port/db", "u:hunter2 @", "clickhouse://u:x@hunter2/y@127.0.0.1:1/db",
		chdbtest.DSN(t) + "?password=hunter2",
	} {
		if _, err := Open(ended, dsn, zerolog.Nop()); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnInsertThatIsBrokenOffLeavesTheEngineRunning(t *testing.T) {
	t.Parallel()
	l := open(t, chdbtest.DSN(t))
	expect.NoError(t, l.conn.Exec(t.Context(), "CREATE TABLE numbers (n UInt8) ENGINE = Memory")) // which a restart empties
	expect.NoError(t, l.conn.Exec(t.Context(), "INSERT INTO numbers VALUES (7)"))
	for range 5 {
		ctx, cancel := context.WithCancel(t.Context())
		fill := func(insert driver.Batch) error { cancel(); return insert.Append(uint8(0)) }
		_ = l.insertRows(ctx, "INSERT INTO numbers", fill) // the client races its sending against the hang-up
	}
	var sum uint64
	expect.NoError(t, l.conn.QueryRow(t.Context(), "SELECT sum(n) FROM numbers").Scan(&sum))
	expect.Equal(t, "the sum", sum, 7)
}

// The embedded engine has no Keeper, so replicated tables can only be parsed.
func TestTheReplicatedSchemaParsesAndItsSettingsAreKnown(t *testing.T) {
	t.Parallel()
	l := open(t, chdbtest.DSN(t))
	expect.NoError(t, l.conn.Exec(clickhouse.Context(t.Context(), clickhouse.WithSettings(replicatedSettings)), "SELECT 1"))
	for version := range migrations {
		script, err := migration(version+1, tableOptions{Replicated: "Replicated", Durable: durable})
		expect.NoError(t, err)
		for _, statement := range script {
			if strings.Contains(statement, "CREATE TABLE") && !strings.Contains(statement, "ENGINE = Replicated") {
				t.Errorf("this table would have no replica: %s", statement)
			}
			expect.NoError(t, l.conn.Exec(t.Context(), "EXPLAIN AST "+statement))
		}
	}
}
