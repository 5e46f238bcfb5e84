package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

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

// A keptEvent comes first with its source and id.
type keptEvent struct {
	*cloudevent.Event
	// These are its place in the stream that brought it.
	boot, batch uint64
	position    uint16

	digest   digest
	received time.Time
	// stored says that the table has the row already.
	stored bool
}

// eachDigest runs one of the statements that select digests.
func (l *Ledger) eachDigest(ctx context.Context, statement string, values []any, visit func(digest)) error {
	var d digest
	return l.each(ctx, render(statement, nil), values, []any{&d.head, &d.rest}, func() error { visit(d); return nil })
}

// find visits the stored digests that begin with one of the heads.
func (l *Ledger) find(ctx context.Context, heads []uint64, visit func(digest)) error {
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
	return l.eachDigest(clickhouse.Context(ctx, clickhouse.WithExternalTable(wanted)), "find digests", nil, visit)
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
				rows = append(rows, keptEvent{Event: event, boot: boot, batch: e.Seq, position: uint16(i), digest: d, received: e.Stored})
			}
		}
	}
	first, last := entries[0].Seq, entries[len(entries)-1].Seq
	found := map[digest]bool{}
	if err := l.find(ctx, s.sift(heads, last), func(d digest) { found[d] = true }); err != nil || len(found) == 0 {
		return rows, err
	}
	// An event may have found its own row. This query comes second, so it sees every row that the first did.
	err := l.eachDigest(ctx, "digests of messages", params{}.with(map[string]any{"boot": boot, "first": first, "last": last}), func(d digest) {
		if i, ok := index[d]; ok {
			rows[i].stored = true
		}
	})
	return slices.DeleteFunc(rows, func(e keptEvent) bool { return !e.stored && found[e.digest] }), err
}
