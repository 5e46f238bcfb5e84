package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"

	"github.com/weirmeter/weir/internal/cloudevent"
)

// A digest stands for an outside event's source and id.
type digest struct{ head, rest uint64 }

func digestOf(source, id string) digest {
	sum := sha256.Sum256(appendTexts(make([]byte, 0, 256), source, id))
	return digest{binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])}
}

// A rowID is the place of an event in the stream that brought it.
type rowID struct {
	boot, batch uint64
	position    uint16
}

// A keptEvent comes first with its source and id.
type keptEvent struct {
	*cloudevent.Event
	rowID
	digest   digest
	received time.Time
	// stored says that the table has the row already.
	stored bool
}

// find calls visit for stored events that may have one of the digests, and for all that do.
func (l *Ledger) find(ctx context.Context, heads []uint64, visit func(digest, rowID, time.Time)) error {
	if len(heads) == 0 {
		return nil
	}
	wanted, err := ext.NewTable("wanted", ext.Column("digest", "UInt64"))
	if err != nil {
		return err
	}
	if _, err := wanted.Block().Columns[0].Append(heads); err != nil {
		return err
	}
	var (
		d    digest
		id   rowID
		when time.Time
	)
	ctx = clickhouse.Context(ctx, clickhouse.WithExternalTable(wanted))
	return l.each(ctx, render("find_digests.sql", nil), nil, []any{&d.head, &d.rest, &when, &id.boot, &id.batch, &id.position},
		func() error { visit(d, id, when); return nil })
}

// keep returns the events that come first with their source and id. Only such events are ever stored, so the answer
// is the same whether or not these entries, or later ones, are already stored in whole or in part. The sieve is
// nil, or serves the first entry.
func (l *Ledger) keep(ctx context.Context, boot uint64, entries []entry, s *sieve) ([]keptEvent, error) {
	count := countEvents(entries)
	rows, heads, index := make([]keptEvent, 0, count), make([]uint64, 0, count), make(map[digest]int, count)
	for _, e := range entries {
		for i := range e.events {
			event := &e.events[i]
			d := digestOf(event.Source, event.ID)
			if _, repeat := index[d]; !repeat {
				index[d], heads = len(rows), append(heads, d.head)
				rows = append(rows, keptEvent{Event: event, rowID: rowID{boot, e.Seq, uint16(i)}, digest: d, received: e.Stored})
			}
		}
	}
	err := l.find(ctx, s.sift(heads, entries[len(entries)-1].Seq), func(d digest, first rowID, _ time.Time) {
		if i, ok := index[d]; ok && rows[i].rowID == first {
			rows[i].stored = true
		} else if ok {
			rows[i].Event = nil
		}
	})
	kept := rows[:0]
	for _, row := range rows {
		if row.Event != nil {
			kept = append(kept, row)
		}
	}
	return kept, err
}

// outsideRows are rows for outside_rows.
type outsideRows struct {
	columns

	time, received          *proto.ColDateTime64
	boot, batch, head, rest proto.ColUInt64
	position                proto.ColUInt16
	source, id, account     proto.ColStr
	kind                    *nameColumn
	fields                  pairColumns[string]
}

func newOutsideRows() *outsideRows {
	r := &outsideRows{time: newTimeColumn(), received: newTimeColumn(), kind: newNameColumn(), fields: newPairColumns(new(proto.ColStr))}
	r.columns = columns{
		r.time, &r.boot, &r.batch, &r.position, &r.head, &r.rest, &r.source, &r.id, r.kind, &r.account, r.received,
		r.fields.names, r.fields.values,
	}
	return r
}

func (r *outsideRows) add(e *keptEvent) {
	r.time.Append(e.Time)
	r.boot.Append(e.boot)
	r.batch.Append(e.batch)
	r.position.Append(e.position)
	r.head.Append(e.digest.head)
	r.rest.Append(e.digest.rest)
	r.source.Append(e.Source)
	r.id.Append(e.ID)
	r.kind.Append(e.Type)
	r.account.Append(e.Account)
	r.received.Append(e.received)
	appendFields(r.fields, e.Fields)
}

// insertOutside is insertColumns for those of the events that are not stored yet. It overwrites rows.
func (l *Ledger) insertOutside(ctx context.Context, kept []keptEvent, rows *outsideRows) error {
	rows.reset()
	for i := range kept {
		if !kept[i].stored {
			rows.add(&kept[i])
		}
	}
	return l.insertColumns(ctx, render("insert_outside.sql", nil), rows.columns)
}
