// Package schemas holds Weir's stored and published formats.
package schemas

import "embed"

// ClickHouse holds the ledger's migrations, as clickhouse/NNNN_name.sql. NNNN is the version and counts from 1.
//
//go:embed clickhouse/*.sql
var ClickHouse embed.FS
