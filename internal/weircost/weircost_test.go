package weircost_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weirmeter/weir/internal/weircost"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
)

func fields(pairs ...string) (list []events.Field) {
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, events.Field{Name: pair[0], Value: pair[1]})
	}
	return list
}

var good = map[string]weircost.Cost{
	"9":                              {CU: 9, HasCU: true},
	" 0\t":                           {HasCU: true},
	"9.0":                            {CU: 9, HasCU: true},
	`cu=9, input=812, model="small"`: {CU: 9, HasCU: true, Fields: fields("input", "812", "model", "small")},
	`gb = 0.25,CU=3`:                 {CU: 3, HasCU: true, Fields: fields("gb", "0.25")},
	`model=gpt-4.1/mini`:             {Fields: fields("model", "gpt-4.1/mini")},
	`1, note="a, cu=0 \"b\" \\"`:     {CU: 1, HasCU: true, Fields: fields("note", `a, cu=0 "b" \`)},
}

var bad = map[string]string{
	"":                                 "whole number",
	"-1":                               "whole number",
	"1.5":                              "whole number",
	"NaN":                              "whole number",
	"1000000000000001":                 "whole number",
	"9,":                               "twice",
	"9, 10":                            "twice",
	"a=1, a=2":                         "a is given twice",
	"cu=9; a=1":                        "comma",
	"a=":                               "a has no value",
	"1a=2":                             "a name must",
	`a="open`:                          "closing quote",
	`a="\xff"`:                         "UTF-8",
	"a=" + strings.Repeat("x", 257):    "256 bytes",
	"9" + strings.Repeat(" ", 1<<12+1): "longer than",
}

func TestParse(t *testing.T) {
	for in, want := range good {
		if got, err := weircost.Parse(in); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("Parse(%q) = %+v, %v; want %+v", in, got, err, want)
		}
	}
	for in, want := range bad {
		if _, err := weircost.Parse(in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.40q): %v; want an error with %q", in, err, want)
		}
	}
}

func TestMergePrefersTheLaterCost(t *testing.T) {
	cost := weircost.Cost{CU: 1, HasCU: true, Fields: fields("model", "small", "output", "0")}
	err := cost.Merge(weircost.Cost{Fields: fields("output", "7")})
	want := weircost.Cost{CU: 1, HasCU: true, Fields: fields("output", "7", "model", "small")}
	if err != nil || !reflect.DeepEqual(cost, want) {
		t.Errorf("got %+v, %v; want %+v", cost, err, want)
	}
}

func FuzzParse(f *testing.F) {
	for in := range good {
		f.Add(in)
	}
	for in := range bad {
		f.Add(in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		cost, err := weircost.Parse(in)
		if err != nil {
			return
		}
		if cost.CU < 0 || cost.CU > meter.MaxAmount || len(cost.Fields) > weircost.MaxFields {
			t.Fatalf("%q gave %+v, which is out of bounds", in, cost)
		}
		out := weircost.Format(cost.CU, cost.Fields)
		again, err := weircost.Parse(out)
		if len(out) <= weircost.MaxBytes && (err != nil || again.CU != cost.CU || !slices.Equal(again.Fields, cost.Fields)) {
			t.Fatalf("%q was written as %q and read back as %+v, %v", in, out, again, err)
		}
	})
}
