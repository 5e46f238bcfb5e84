package ledger

import (
	"context"

	"github.com/ClickHouse/ch-go/proto"
)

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
