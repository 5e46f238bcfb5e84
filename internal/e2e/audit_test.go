package e2e

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/policy"
)

var (
	//go:embed testdata/raw.sql
	rawTotals string
	//go:embed testdata/rollup.sql
	rollupTotals string
)

// differences describes how got departs from want, in one line or none.
func differences[K, V comparable](where string, got, want map[K]V) []string {
	all, wrong, example := maps.Clone(want), 0, ""
	maps.Copy(all, got)
	for k := range all {
		if got[k] != want[k] {
			wrong, example = wrong+1, fmt.Sprintf("%+v has %+v, not %+v", k, got[k], want[k])
		}
	}
	if wrong == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s: %d of %d totals are wrong: %s", where, wrong, len(all), example)}
}

// auditAnswers compares the API's totals for each account with the source's and the reporter's.
func (tr *trial) auditAnswers() []string {
	got := map[bucket]usage{}
	for account, used := range tr.ledger() {
		got[bucket{account: account}] = used
	}
	return append(differences("the API", got, tr.source.totals(0)), differences("tokens", tr.meter("tokens", "account"), tr.reporter.tokens)...)
}

func openLedger(t testing.TB, dsn string) *ledger.Ledger {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	l, err := ledger.Open(ctx, dsn, zerolog.Nop())
	expect.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func openSQL(t testing.TB, dsn string) clickhouse.Conn {
	t.Helper()
	options, err := clickhouse.ParseDSN(dsn)
	expect.NoError(t, err)
	conn, err := clickhouse.Open(options)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// rollUp brings every rollup up to date, and returns the policy's meters.
func rollUp(t testing.TB, l *ledger.Ledger) map[string]*policy.Meter {
	t.Helper()
	rules, err := policy.Parse("the trial's policy", []byte(trialPolicy))
	expect.NoError(t, err)
	expect.NoError(t, l.RollUp(t.Context(), rules.Meters["tokens"]))
	return rules.Meters
}

// auditTables compares the raw events and every rollup with the source. It rolls up only what the ledger holds to be
// dirty, so a bucket that was sealed wrongly stays wrong.
func auditTables(t testing.TB, dsn string, src *source) (wrong []string) {
	t.Helper()
	l := openLedger(t, dsn)
	found, err := l.Verify(t.Context(), rollUp(t, l))
	expect.NoError(t, err)
	for _, d := range found {
		wrong = append(wrong, "Verify: "+d.String())
	}
	conn := openSQL(t, dsn)
	for _, table := range []struct {
		name, query string
		span        time.Duration
	}{
		{"events", rawTotals, quarterHour},
		{"usage_quarters", rollupTotals, quarterHour},
		{"usage_days", rollupTotals, 24 * time.Hour},
		{"account_days", rollupTotals, 24 * time.Hour},
	} {
		var rows []struct {
			Account                      string
			Start, Requests, Refused, CU int64
		}
		expect.NoError(t, conn.Select(t.Context(), &rows, fmt.Sprintf(table.query, table.name)))
		got := map[bucket]usage{}
		for _, r := range rows {
			got[bucket{r.Account, r.Start}] = usage{r.Requests, r.Refused, r.CU}
		}
		wrong = append(wrong, differences(table.name, got, src.totals(table.span))...)
	}
	return wrong
}

// removeDeduplication makes the empty table of raw events anew, with a random column in the key by which its engine
// finds repeats.
func removeDeduplication(t testing.TB, dsn string) {
	t.Helper()
	conn := openSQL(t, dsn)
	var create string
	expect.NoError(t, conn.QueryRow(t.Context(), "SHOW CREATE TABLE event_rows").Scan(&create))
	create = strings.Replace(create, "CREATE TABLE", "CREATE OR REPLACE TABLE", 1)
	create = strings.Replace(create, "(\n", "(\n delivery UInt64 MATERIALIZED rand64(),\n", 1)
	create = regexp.MustCompile(`(?m)^(ORDER BY \(.*)\)$`).ReplaceAllString(create, "$1, delivery)")
	expect.NoError(t, conn.Exec(t.Context(), create))
}
