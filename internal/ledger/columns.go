package ledger

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/weirmeter/weir/pkg/events"
)

// columns are the rows of one insert, in the order of its statement. Their memory serves the next insert too.
type columns []proto.Column

func (c columns) count() int { return c[0].Rows() }

func (c columns) reset() {
	for _, column := range c {
		column.Reset()
	}
}

// insertColumns returns once the rows are on disk. After an error any part of them may be stored, now or later.
//
// The driver takes each column whole, in the wire's encoding. Appending to its own would box every value.
func (l *Ledger) insertColumns(ctx context.Context, statement string, from columns) error {
	if from.count() == 0 {
		return nil
	}
	// Reading through FINAL drops repeats. Looking for them here too would double the cost of an insert.
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"optimize_on_insert": 0}))
	return l.insertRows(ctx, statement, func(insert driver.Batch) error {
		var encoded proto.Buffer
		var unread bytes.Reader
		reader := proto.NewReader(&unread)
		for i, to := range insert.Columns() {
			if string(to.Type()) != string(from[i].Type()) {
				return fmt.Errorf("the column %s has the type %s, and this release writes %s", to.Name(), to.Type(), from[i].Type())
			}
			if dictionary, ok := from[i].(proto.Preparable); ok {
				if err := dictionary.Prepare(); err != nil {
					return err
				}
			}
			encoded.Reset()
			from[i].EncodeColumn(&encoded)
			unread.Reset(encoded.Buf)
			if err := to.Decode(reader, from.count()); err != nil {
				return err
			}
		}
		return nil
	})
}

// A nameColumn holds text with few different values.
type nameColumn = proto.ColLowCardinality[string]

func newNameColumn() *nameColumn { return new(proto.ColStr).LowCardinality() }

func newTimeColumn() *proto.ColDateTime64 {
	return new(proto.ColDateTime64).WithPrecision(proto.PrecisionNano).WithLocation(time.UTC)
}

// pairColumns are two arrays of the same length in each row: names, and their values.
type pairColumns[V any] struct {
	names  *proto.ColArr[string]
	values *proto.ColArr[V]
}

func newPairColumns[V any](values proto.ColumnOf[V]) pairColumns[V] {
	return pairColumns[V]{newNameColumn().Array(), proto.NewArray(values)}
}

func (p pairColumns[V]) add(name string, value V) {
	p.names.Data.Append(name)
	p.values.Data.Append(value)
}

// endRow makes a row of the pairs that were added since the last.
func (p pairColumns[V]) endRow() {
	end := uint64(p.values.Data.Rows())
	p.names.Offsets.Append(end)
	p.values.Offsets.Append(end)
}

func appendFields(to pairColumns[string], fields []events.Field) {
	for _, f := range fields {
		to.add(f.Name, f.Value)
	}
	to.endRow()
}
