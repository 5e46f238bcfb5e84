package wire_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"testing"

	"github.com/weirmeter/weir/internal/wire"
)

func TestValuesComeBackAndEveryCutIsAnError(t *testing.T) {
	data := binary.AppendUvarint([]byte{7}, math.MaxUint64)
	data = binary.AppendVarint(binary.AppendVarint(data, math.MinInt64), -1)
	data = wire.AppendString(wire.AppendBytes(binary.LittleEndian.AppendUint64(data, 1<<63), []byte("ab")), "größe")
	read := func(b []byte) (values [7]any, err error) {
		r := wire.NewReader(b)
		values = [7]any{r.Byte(), r.Uvarint(), r.Varint(), r.Varint(), r.Uint64(), string(r.Bytes()), r.Text()}
		return values, r.Done()
	}
	want := [7]any{byte(7), uint64(math.MaxUint64), int64(math.MinInt64), int64(-1), uint64(1 << 63), "ab", "größe"}
	if got, err := read(data); err != nil || got != want {
		t.Errorf("got %v, %v", got, err)
	}
	for i := range data {
		if got, err := read(data[:i]); !errors.Is(err, wire.ErrMalformed) || got[6] != "" {
			t.Errorf("cut at %d: %v, %v", i, got, err)
		}
	}
	if _, err := read(append(data, 0)); !errors.Is(err, wire.ErrMalformed) {
		t.Errorf("a byte left over: %v", err)
	}
}

func TestNumbersOutOfRangeAreErrors(t *testing.T) {
	for _, data := range [][]byte{binary.AppendUvarint(nil, math.MaxUint64), bytes.Repeat([]byte{0xff}, 20), {2, 0, 0, 0}} {
		if r := wire.NewReader(data); r.Count(2) != 0 || r.Err() == nil {
			t.Errorf("%x counts items that cannot follow", data)
		}
	}
}
