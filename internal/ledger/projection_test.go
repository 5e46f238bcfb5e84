package ledger

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/internal/expect"
)

// The projections of raw tables keep the rows that a merge drops, and a restore makes them afresh without those.
func TestRowsThatOnlyAProjectionHoldsChangeNoAnswer(t *testing.T) {
	t.Parallel()
	p, ctx, when := limitedPipeline(t), t.Context(), time.Now().AddDate(0, 0, -3)
	intake := NewIntake(p.Ledger, p.bus, p.registry.Mirror)
	take := func() {
		for backlog, messages := p.backlog(); len(messages) > 0; backlog, messages = p.backlog() {
			_, _, err := intake.round(ctx, backlog)
			expect.NoError(t, err)
		}
	}
	void := func(id string) {
		expect.NoError(t, p.bus.PublishOutside(ctx, encodeVoid(Void{ID: id, Source: "s", Event: id, Account: "acme", From: when, To: when.Add(1)})))
		take()
	}
	holds := func(l *Ledger, stage, want string) {
		t.Helper()
		for range 2 {
			rows, err := l.Usage(ctx, Query{Meter: "tokens", Meters: testMeters, To: lastTime})
			expect.NoError(t, err)
			expect.Equal(t, stage, rows[0].Value.String(), want)
			expect.NoError(t, l.RollUp(ctx, testMeters["tokens"]))
		}
		const byQuarter = "SELECT sum(n) FROM (SELECT count() AS n FROM outside_events GROUP BY quarter)"
		expect.Equal(t, stage+": events", scalar[uint64](t, l, byQuarter), 3)
		repeats := []cloudevent.Event{job("a", "500", when), job("b", "500", when), job("c", "500", when)}
		kept, err := l.keep(ctx, 99, []entry{{events: repeats}}, nil)
		expect.Equal(t, stage+": repeats kept", fmt.Sprint(len(kept), err), "0 <nil>")
	}
	merge := func() { expect.NoError(t, p.conn.Exec(ctx, "OPTIMIZE TABLE outside_rows FINAL")) }

	p.send(job("a", "1", when), job("b", "2", when), job("c", "4", when))
	take()
	holds(p.Ledger, "at first", "7")
	void("a")
	merge()
	const projected = "SELECT count() FROM outside_rows GROUP BY quarter"
	expect.Equal(t, "rows in the projection", scalar[uint64](t, p.Ledger, projected), 4)
	holds(p.Ledger, "after a void that merged before its roll-up", "6")
	void("b")
	holds(p.Ledger, "after another void", "4")
	merge()
	holds(p.Ledger, "after its merge", "4")

	twin := migrated(t, chdbtest.DSN(t))
	expect.NoError(t, p.Dump(ctx, func(table Layout, rows []byte) error { return twin.Load(ctx, table, rows) }))
	expect.Equal(t, "rows in the restored projection", scalar[uint64](t, twin, projected), 3)
	holds(twin, "after a restore", "4")
}
