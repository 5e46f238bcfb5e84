package export

import (
	"fmt"
	"io"
	"math/big"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/shopspring/decimal"
)

const (
	// Numbers are DECIMAL(38, 18), the widest that common readers take.
	precision, scale = 38, 18
	decimalBytes     = 16
	// groupRows bounds what the writer holds in memory.
	groupRows = 20_000
)

var tooLarge, twosComplement = decimal.New(1, precision-scale), new(big.Int).Lsh(big.NewInt(1), 8*decimalBytes)

// ordered is a group whose columns keep their order, where parquet.Group sorts them by name.
type ordered struct {
	parquet.Group
	fields []parquet.Field
}

func (o ordered) Fields() []parquet.Field { return o.fields }

type parquetEncoder struct {
	out     *parquet.GenericWriter[any]
	columns []column
}

func newParquet(w io.Writer, columns []column) encoder {
	nodes := map[kind]parquet.Node{
		text:    parquet.Encoded(parquet.String(), &parquet.RLEDictionary),
		number:  parquet.Encoded(parquet.Decimal(scale, precision, parquet.FixedLenByteArrayType(decimalBytes)), &parquet.Plain),
		instant: parquet.Timestamp(parquet.Microsecond),
	}
	root := ordered{Group: parquet.Group{}}
	for _, c := range columns {
		root.Group[c.name] = parquet.Optional(nodes[c.kind])
	}
	sorted := root.Group.Fields()
	for _, c := range columns {
		root.fields = append(root.fields, sorted[slices.IndexFunc(sorted, func(f parquet.Field) bool { return f.Name() == c.name })])
	}
	out := parquet.NewGenericWriter[any](w, parquet.NewSchema("weir", root), parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(groupRows))
	return parquetEncoder{out, columns}
}

func (e parquetEncoder) write(r row) error {
	values := make(parquet.Row, len(r))
	for i, cell := range r {
		if cell == "" {
			values[i] = parquet.NullValue().Level(0, 0, i)
			continue
		}
		value, err := parquetValue(cell, e.columns[i].kind)
		if err != nil {
			return fmt.Errorf("column %s: %w", e.columns[i].name, err)
		}
		values[i] = value.Level(0, 1, i)
	}
	_, err := e.out.WriteRows([]parquet.Row{values})
	return err
}

func parquetValue(cell string, k kind) (parquet.Value, error) {
	switch k {
	case instant:
		t, err := time.Parse(time.RFC3339Nano, cell)
		return parquet.Int64Value(t.UnixMicro()), err
	case number:
		d, err := decimal.NewFromString(cell)
		if err != nil || !d.Shift(scale).IsInteger() || d.Abs().Cmp(tooLarge) >= 0 {
			return parquet.Value{}, fmt.Errorf("%s does not fit Parquet's DECIMAL(%d, %d): export as csv or jsonl", cell, precision, scale)
		}
		n := d.Shift(scale).BigInt()
		return parquet.FixedLenByteArrayValue(n.Mod(n, twosComplement).FillBytes(make([]byte, decimalBytes))), nil
	}
	return parquet.ByteArrayValue([]byte(cell)), nil
}

func (e parquetEncoder) finish() error { return e.out.Close() }

// spoil leaves out the footer, without which no reader opens the file.
func (parquetEncoder) spoil() {}
