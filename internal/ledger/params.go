package ledger

import (
	"slices"
	"strconv"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// params carry users' text to ClickHouse, so that none of it is ever part of a statement.
type params []any

// list returns the SQL for an array of values.
func (p *params) list(values ...string) string {
	name := "p" + strconv.Itoa(len(*p))
	*p = append(slices.Clip(*p), clickhouse.Named(name, values))
	return "{" + name + ":Array(String)}"
}

// text returns the SQL for one value. The driver escapes text only within an array.
func (p *params) text(value string) string { return p.list(value) + "[1]" }

// with returns p and more parameters, which are named in the SQL.
func (p params) with(more map[string]any) []any {
	all := slices.Clone(p)
	for name, value := range more {
		all = append(all, clickhouse.Named(name, value))
	}
	return all
}
