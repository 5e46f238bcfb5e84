package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/chdb"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/events"
)

// The peer keeps each event's data as JSON text, sorted by subject and hour, and scans it for every query. That is
// OpenMeter's design, less its three columns of bookkeeping.
const (
	createPeer = `CREATE TABLE json_events (
		namespace String, id String, type LowCardinality(String), subject String, source String, time DateTime, data String
	) ENGINE = MergeTree PARTITION BY toYYYYMM(time) ORDER BY (namespace, type, subject, toStartOfHour(time))`
	fillPeer = `INSERT INTO json_events
		SELECT 'default', toString(generateUUIDv4()), 'request', account, 'edge', time, concat('{"key":"', key, '","route":"', route,
			'","method":"', method, '","status":', toString(status), ',"cu":', toString(cu), ',"duration_us":', toString(duration_us), '}')
		FROM events WHERE quarter >= ? AND quarter < ?`
	peerMonth      = ` FROM json_events WHERE namespace = 'default' AND type = 'request' AND time >= ? AND time < ?`
	peerSum        = `SELECT sum(toInt64(JSON_VALUE(data, '$.cu')))`
	peerOneAccount = peerSum + peerMonth + ` AND subject = 'account-0' GROUP BY toStartOfDay(time), JSON_VALUE(data, '$.route')`
	peerAccounts   = peerSum + peerMonth + ` GROUP BY subject`
)

// queries fills a month of the ledger through the log, and puts the same events in the peer's table on the same engine.
// Weir answers through its API, and the peer straight from ClickHouse.
func queries(r *run) {
	engine := must(chdb.Start(r.ctx, chdb.Config{Dir: filepath.Join(r.dir, "clickhouse"), Log: zerolog.Nop()}))
	r.atEnd(func() { ok(engine.Close()) })
	w := r.weirUp("--clickhouse", engine.DSN())
	db := must(clickhouse.Open(must(clickhouse.ParseDSN(engine.DSN()))))
	r.atEnd(func() { ok(db.Close()) })
	from, to := lastMonth, lastMonth.AddDate(0, 1, 0)

	t, at := newTraffic(), from.UnixNano()
	const perBatch = 2000
	gap := to.Sub(from).Nanoseconds() / int64(*stored)
	for seq := range uint64(*stored / perBatch) {
		batch := events.Batch{Boot: 7, Seq: seq + 1}
		for range perBatch {
			batch.Events = append(batch.Events, t.next(at+t.rng.Int64N(gap)))
			at += gap
		}
		ok(w.bus.PublishBatch(batch.Boot, batch.Seq, must(batch.Encode()))(r.ctx))
	}
	r.awaitEmptyLog(w)
	l := must(ledger.Open(r.ctx, engine.DSN(), zerolog.Nop()))
	ok(l.RollUp(r.ctx))
	ok(l.Close())
	ok(db.Exec(r.ctx, createPeer))
	for day := from; day.Before(to); day = day.AddDate(0, 0, 1) {
		ok(db.Exec(r.ctx, fillPeer, day, day.AddDate(0, 0, 1)))
	}
	ok(db.Exec(r.ctx, "OPTIMIZE TABLE json_events FINAL"))
	number := func(query string) (n uint64) {
		ok(db.QueryRow(r.ctx, query).Scan(&n))
		return n
	}
	r.await("merges end", func() bool { return number("SELECT count() FROM system.merges") == 0 })

	span := fmt.Sprintf("meter=cu&from=%s&to=%s", from.Format(time.DateOnly), to.Format(time.DateOnly))
	for _, q := range []struct {
		work, weir, peer string
		target           float64
	}{
		{"One large account's month by day and route", "&account=account-0&window=day&group_by=route", peerOneAccount, 10},
		{"Every account's total for that month", "&group_by=account", peerAccounts, 30},
	} {
		var weirSum, peerSum int64
		s := contest(
			timed("Weir", func() { _, weirSum = w.usage(span + q.weir) }),
			timed("JSON scan", func() { peerSum = sumRows(r.ctx, db, q.peer, from, to) }),
		)
		if weirSum != peerSum || weirSum == 0 {
			panic(fmt.Sprintf("%s: Weir has %d and the peer %d", q.work, weirSum, peerSum))
		}
		report(q.work, milliseconds, s[0], s[1], q.target)
	}
	disk := func(name, tables string) score {
		size := number("SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = currentDatabase() AND table " + tables)
		return score{name, float64(size) / float64(*stored)}
	}
	report("Disk for each of "+strconv.Itoa(*stored/1e6)+" million events", bytesEach, disk("Weir", "!= 'json_events'"), disk("JSON table", "= 'json_events'"), 2)
}

func timed(name string, f func()) contender {
	return contender{name, func() float64 {
		began := time.Now()
		f()
		return time.Since(began).Seconds() * 1000
	}}
}

func sumRows(ctx context.Context, db clickhouse.Conn, query string, args ...any) (sum int64) {
	rows := must(db.Query(ctx, query, args...))
	defer rows.Close()
	for rows.Next() {
		var n int64
		ok(rows.Scan(&n))
		sum += n
	}
	ok(rows.Err())
	return sum
}

func (r *run) awaitEmptyLog(w *weir) {
	reader := must(w.bus.LogReader(r.ctx))
	r.await("the ledger has the whole log", func() bool { return must(reader.Lag(r.ctx)) == 0 })
}
