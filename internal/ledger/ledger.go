// Package ledger keeps usage in ClickHouse: it writes the log's events, rolls them up and answers queries.
//
// Every event that the log acknowledged counts exactly once in every answer. docs/ledger.md says why that holds.
package ledger

import (
	"cmp"
	"context"
	"crypto/tls"
	"embed"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"text/template"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/certs"
)

const defaultDatabase = "weir"

//go:embed sql
var sqlFiles embed.FS

var statements = template.Must(template.New("").
	Funcs(template.FuncMap{"join": func(items []string) string { return strings.Join(items, ", ") }}).
	ParseFS(sqlFiles, "sql/*.sql"))

// render fills in one of the package's own statements, so a failure is a bug.
func render(name string, values any) string {
	var text strings.Builder
	if err := statements.ExecuteTemplate(&text, name, values); err != nil {
		panic(err)
	}
	return text.String()
}

// pinned are the settings that exactness rests on. They override the DSN and the server's profile.
var pinned = clickhouse.Settings{
	"async_insert": 0,
	// Repeats are told apart by each row's identity, never by a block's hash.
	"insert_deduplicate":              0,
	"max_partitions_per_insert_block": 0,
	"timeout_overflow_mode":           "throw",
	"group_by_overflow_mode":          "throw",
	"result_overflow_mode":            "throw",
	"read_overflow_mode":              "throw",
	"use_query_cache":                 0,
	// insertColumns sends its own dictionaries.
	"low_cardinality_allow_in_native_format": 1,
	// These are safe, and speed FINAL, because every table's partition follows from its sort key.
	"do_not_merge_across_partitions_select_final": 1,
	"optimize_move_to_prewhere_if_final":          1,
}

// replicatedSettings make every connection, to any replica, see every insert that has finished. A replica that is behind
// refuses to answer. ClickHouse gives that guarantee only when a table's inserts take turns.
var replicatedSettings = clickhouse.Settings{
	"insert_quorum":                 "auto",
	"insert_quorum_parallel":        0,
	"insert_quorum_timeout":         30_000,
	"select_sequential_consistency": 1,
}

// A Ledger is Weir's database in ClickHouse. It is safe for concurrent use.
type Ledger struct {
	conn driver.Conn
	log  zerolog.Logger
	// queries holds a place for each running query. It is smaller than the pool, so the writer always has connections.
	queries      chan struct{}
	queryTimeout time.Duration
	// replicated says that the database has the Replicated engine.
	replicated bool
}

// Open connects to the database that dsn names, "weir" by default, and creates it if it is missing. It waits for an
// absent server until ctx ends, and refuses a schema from a later release.
func Open(ctx context.Context, dsn string, log zerolog.Logger) (*Ledger, error) {
	return OpenTrusting(ctx, dsn, "", log)
}

// splitPassword matches a DSN whose password holds a bare /, ? or #. Its start would be taken for the host, and logged.
var splitPassword = regexp.MustCompile(`^[^/]*//[^/?#]*[/?#][^=]*@`)

// OpenTrusting is Open over TLS, with the authorities in caFile, unless that is empty.
func OpenTrusting(ctx context.Context, dsn, caFile string, log zerolog.Logger) (*Ledger, error) {
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil || splitPassword.MatchString(dsn) {
		// The parser's message can quote the password.
		return nil, errors.New("cannot read the ClickHouse DSN: write it as clickhouse://USER:PASSWORD@HOST:9000/DATABASE, with any special characters percent-encoded")
	}
	if caFile != "" {
		options.TLS = cmp.Or(options.TLS, new(tls.Config))
		options.TLS.InsecureSkipVerify = false
		if options.TLS.RootCAs, err = certs.Authorities(caFile); err != nil {
			return nil, fmt.Errorf("--clickhouse-ca: %w", err)
		}
	}
	database := cmp.Or(options.Auth.Database, defaultDatabase)
	if options.Settings == nil {
		options.Settings = clickhouse.Settings{}
	}
	maps.Copy(options.Settings, pinned)
	options.MaxOpenConns = max(options.MaxOpenConns, 4*maxQueries)
	options.MaxIdleConns = options.MaxOpenConns
	options.DialTimeout = cmp.Or(options.DialTimeout, 10*time.Second)

	l := &Ledger{log: log, queries: make(chan struct{}, maxQueries), queryTimeout: queryTimeout}
	if err := l.createDatabase(ctx, *options, database); err != nil {
		return nil, fmt.Errorf("open the ledger at %s: %w", strings.Join(options.Addr, ", "), err)
	}
	if l.replicated {
		maps.Copy(options.Settings, replicatedSettings)
	}
	options.Auth.Database = database
	if l.conn, err = clickhouse.Open(options); err != nil {
		return nil, fmt.Errorf("open the ledger: %w", err)
	}
	if _, err := l.version(ctx); err != nil {
		_ = l.Close()
		return nil, err
	}
	return l, nil
}

// createDatabase uses a connection that names no database: a login that names a missing one fails.
func (l *Ledger) createDatabase(ctx context.Context, options clickhouse.Options, database string) error {
	options.Auth.Database = ""
	conn, err := clickhouse.Open(&options)
	if err != nil {
		return err
	}
	defer conn.Close()
	name := clickhouse.Named("name", database)
	var exists bool
	var refusal error
	err = l.retry(ctx, "connect to ClickHouse", func() error {
		err := conn.QueryRow(ctx, "SELECT toBool(count()), toBool(countIf(engine = 'Replicated')) FROM system.databases WHERE name = {name:String}", name).
			Scan(&exists, &l.replicated)
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errorCode(err) != 0 {
			refusal = err
			return nil
		}
		return err
	})
	// A user who was given a database need not have the right to create one.
	if err := cmp.Or(err, refusal); err != nil || exists {
		return err
	}
	return conn.Exec(ctx, "CREATE DATABASE IF NOT EXISTS {name:Identifier}", name)
}

// retry calls try until it succeeds or ctx ends.
func (l *Ledger) retry(ctx context.Context, what string, try func() error) error {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 3*time.Second) {
		err := try()
		if err == nil || ctx.Err() != nil {
			return err
		}
		l.log.Warn().Err(err).Msgf("cannot %s; trying again", what)
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// each runs a query, and calls visit after scanning each row into targets.
func (l *Ledger) each(ctx context.Context, query string, params []any, targets []any, visit func() error) error {
	rows, err := l.conn.Query(ctx, query, params...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// insertRows sends the rows that fill appends, and returns once they are on disk.
func (l *Ledger) insertRows(ctx context.Context, statement string, fill func(driver.Batch) error) error {
	insert, err := l.conn.PrepareBatch(ctx, statement)
	if err != nil {
		return err
	}
	defer insert.Close()
	if err := fill(insert); err != nil {
		return err
	}
	return insert.Send()
}

// ClickHouse's error codes.
const (
	codeUnknownTable = 60
	codeTimeout      = 159
	codeMemoryLimit  = 241
)

// errorCode returns the code of the server's exception, or 0 if err is not one.
func errorCode(err error) int32 {
	if exception, ok := errors.AsType[*clickhouse.Exception](err); ok {
		return exception.Code
	}
	return 0
}

// Ping reports whether ClickHouse answers.
func (l *Ledger) Ping(ctx context.Context) error { return l.conn.Ping(ctx) }

// Close ends the connections. Stop the Writer first.
func (l *Ledger) Close() error { return l.conn.Close() }
