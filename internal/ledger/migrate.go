package ledger

import (
	"context"
	"fmt"
	"strings"
	"text/template"

	"github.com/weirmeter/weir/schemas"
)

// migrations holds the template of version n at n-1.
var migrations = func() []*template.Template {
	files, err := schemas.ClickHouse.ReadDir("clickhouse")
	if err != nil {
		panic(err)
	}
	parsed := make([]*template.Template, len(files))
	for i, f := range files {
		parsed[i] = template.Must(template.ParseFS(schemas.ClickHouse, "clickhouse/"+f.Name()))
	}
	return parsed
}()

// tableOptions are the values of a migration's template.
type tableOptions struct {
	// Replicated goes before an engine's name: "Replicated" in a database of that engine, or else empty.
	Replicated string
	// Durable makes a table sync each insert and each merge, neither of which ClickHouse does by default.
	Durable string
}

const durable = "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10"

// Migrate brings the schema up to this release's. Several processes may run it at once, and it may be cut short
// anywhere: every statement is safe to repeat, and a version is recorded only after its last one.
func (l *Ledger) Migrate(ctx context.Context) error {
	version, err := l.version(ctx)
	if err != nil || version == len(migrations) {
		return err
	}
	options := tableOptions{Durable: durable}
	if l.replicated {
		options.Replicated = "Replicated"
	}
	for ; version < len(migrations); version++ {
		if err := l.apply(ctx, version+1, options); err != nil {
			return fmt.Errorf("migrate the ledger to version %d: %w", version+1, err)
		}
	}
	return nil
}

func (l *Ledger) apply(ctx context.Context, version int, options tableOptions) error {
	script, err := migration(version, options)
	if err != nil {
		return err
	}
	for _, statement := range script {
		if err := l.conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// migration returns the statements that lead to a version.
func migration(version int, options tableOptions) ([]string, error) {
	var script strings.Builder
	script.WriteString(render("migrations.sql", options) + ";\n")
	if err := migrations[version-1].Execute(&script, options); err != nil {
		return nil, err
	}
	fmt.Fprintf(&script, "INSERT INTO migrations (version) SELECT %d", version)
	return strings.Split(script.String(), ";\n"), nil
}

// version returns the schema's version, 0 for an empty database, and an error for one that this release cannot use.
func (l *Ledger) version(ctx context.Context) (int, error) {
	var version uint32
	err := l.conn.QueryRow(ctx, "SELECT max(version) FROM migrations").Scan(&version)
	if err != nil && errorCode(err) != codeUnknownTable {
		return 0, fmt.Errorf("read the ledger's version: %w", err)
	}
	if int(version) > len(migrations) {
		return 0, fmt.Errorf("the ledger's schema has version %d, and this release knows versions up to %d: upgrade Weir",
			version, len(migrations))
	}
	return int(version), nil
}
