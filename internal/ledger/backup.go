package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"
)

const (
	// dumpChunk is about how many bytes of rows go together, and so how many a restore inserts at once.
	dumpChunk = 16 << 20
	// dumpTimeout replaces the driver's five minutes for one table.
	dumpTimeout = 48 * time.Hour
)

// A Layout names a table and the columns of its dumped rows, which are in ClickHouse's format RowBinary.
type Layout struct {
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
	Types   []string `json:"types"`
}

func (t Layout) names() string {
	quoted := make([]string, len(t.Columns))
	for i, name := range t.Columns {
		quoted[i] = identifier(name)
	}
	return strings.Join(quoted, ", ")
}

var escapeIdentifier = strings.NewReplacer(`\`, `\\`, "`", "\\`")

func identifier(name string) string { return "`" + escapeIdentifier.Replace(name) + "`" }

// SchemaVersion returns the number of migrations that the ledger has had.
func (l *Ledger) SchemaVersion(ctx context.Context) (int, error) { return l.version(ctx) }

// Dump passes on the rows of every table, some at a time, while writers work. rows is valid only during the call.
//
// Each table is read at one moment. A seal or a void in the trail vouches for rows in other tables, so those are read
// first, and raw events last. A bucket that changed in between is then dirty in the copy.
func (l *Ledger) Dump(ctx context.Context, each func(t Layout, rows []byte) error) error {
	tables, err := l.layouts(ctx)
	if err != nil {
		return err
	}
	turn := map[string]int{"seals": -1, "voids": -1, "generations": 1, rawRequests.Table: 2, rawOutside.Table: 2}
	slices.SortStableFunc(tables, func(a, b Layout) int { return turn[a.Table] - turn[b.Table] })
	before, err := l.frozenSeals(ctx)
	if err != nil {
		return err
	}
	for _, t := range tables {
		if err := l.dump(ctx, t, each); err != nil {
			return fmt.Errorf("read the table %s: %w", t.Table, err)
		}
	}
	after, err := l.frozenSeals(ctx)
	if err == nil && after != before { // The copy could lack both the month's raw events and its seal.
		return errors.New("a month passed out of retention meanwhile: try again")
	}
	return err
}

func (l *Ledger) frozenSeals(ctx context.Context) (n uint64, err error) {
	err = l.conn.QueryRow(ctx, "SELECT count() FROM seals FINAL WHERE level = 'month'").Scan(&n)
	return n, err
}

// layouts lists the tables that hold data, with the columns that an insert takes.
func (l *Ledger) layouts(ctx context.Context) ([]Layout, error) {
	return selectAll(ctx, l, func(t *Layout) []any { return []any{&t.Table, &t.Columns, &t.Types} }, render("backup_layouts.sql", nil))
}

func (l *Ledger) dump(ctx context.Context, t Layout, each func(Layout, []byte) error) error {
	ctx, cancel := context.WithTimeout(ctx, dumpTimeout)
	defer cancel()
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"max_threads": 1, "max_block_size": 4096}))
	var row string
	var rows []byte
	query := fmt.Sprintf("SELECT formatRowNoNewline('RowBinary', %s) FROM %s", t.names(), identifier(t.Table))
	err := l.each(ctx, query, nil, []any{&row}, func() (err error) {
		if rows = append(rows, row...); len(rows) >= dumpChunk {
			err, rows = each(t, rows), rows[:0]
		}
		return err
	})
	if err != nil || len(rows) == 0 {
		return err
	}
	return each(t, rows)
}

// restoreMark is a table that exists only while the database holds part of a restore.
const restoreMark = "restoring"

// CheckRestorable fails unless a dump of that schema version can be loaded here with nothing lost.
func (l *Ledger) CheckRestorable(ctx context.Context, version int) error {
	if version > len(migrations) {
		return fmt.Errorf("the backup's ledger has version %d, and this release knows versions up to %d: upgrade Weir", version, len(migrations))
	}
	if tables, err := l.tableNames(ctx); err != nil || len(tables) == 0 || slices.Contains(tables, restoreMark) {
		return err
	}
	return errors.New("the ClickHouse database already holds tables: restore into a new data folder, or a new database")
}

func (l *Ledger) tableNames(ctx context.Context) ([]string, error) {
	return selectAll(ctx, l, func(name *string) []any { return []any{name} }, "SELECT name FROM system.tables WHERE database = currentDatabase()")
}

// BeginRestore drops what an unfinished restore left, and makes the schema as it was at that version. After the rows
// are loaded, Migrate brings it up to date.
func (l *Ledger) BeginRestore(ctx context.Context, version int) error {
	if err := l.CheckRestorable(ctx, version); err != nil {
		return err
	}
	if err := l.conn.Exec(ctx, "CREATE TABLE IF NOT EXISTS "+restoreMark+" (mark UInt8) ENGINE = Null"); err != nil {
		return err
	}
	tables, err := l.tableNames(ctx)
	for _, name := range tables {
		if err == nil && name != restoreMark {
			err = l.conn.Exec(ctx, "DROP TABLE "+identifier(name)+" SYNC")
		}
	}
	options := tableOptions{Durable: durable}
	if l.replicated {
		options.Replicated = "Replicated"
	}
	for v := 1; v <= version && err == nil; v++ {
		err = l.apply(ctx, v, options)
	}
	return err
}

// Load inserts rows that Dump gave.
func (l *Ledger) Load(ctx context.Context, t Layout, rows []byte) error {
	if len(t.Columns) != len(t.Types) {
		return fmt.Errorf("the table %s has %d columns and %d types", t.Table, len(t.Columns), len(t.Types))
	}
	dumped, err := ext.NewTable("dumped", ext.Column("rows", "String"))
	if err == nil {
		err = dumped.Append(string(rows))
	}
	if err != nil {
		return err
	}
	structure := make([]string, len(t.Columns))
	for i, name := range t.Columns {
		structure[i] = identifier(name) + " " + t.Types[i]
	}
	query := fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM format(RowBinary, ?, (SELECT any(rows) FROM dumped))", identifier(t.Table), t.names())
	if err := l.conn.Exec(clickhouse.Context(inBackground(ctx), clickhouse.WithExternalTable(dumped)), query, strings.Join(structure, ", ")); err != nil {
		return fmt.Errorf("load the table %s: %w", t.Table, err)
	}
	return nil
}

// EndRestore makes the ledger one that holds data, which no later restore may replace.
func (l *Ledger) EndRestore(ctx context.Context) error {
	return l.conn.Exec(ctx, "DROP TABLE "+restoreMark+" SYNC")
}

// A SetAsideMessage could not be read, so its events are not counted.
type SetAsideMessage struct {
	Seq   uint64    `json:"seq" doc:"Its place in its stream."`
	Time  time.Time `json:"time"`
	Cause string    `json:"cause"`
}

// SetAsideMessages returns the latest few, and how many there are.
func (l *Ledger) SetAsideMessages(ctx context.Context) (latest []SetAsideMessage, total uint64, err error) {
	latest, err = selectAll(ctx, l, func(m *SetAsideMessage) []any { return []any{&m.Seq, &m.Time, &m.Cause, &total} },
		"SELECT log_seq, set_aside, cause, count() OVER () FROM unreadable_messages FINAL ORDER BY set_aside DESC, log_seq DESC LIMIT 20")
	return latest, total, err
}
