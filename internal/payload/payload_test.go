package payload_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/weirmeter/weir/internal/payload"
)

func methods(body []byte) (all []string, batch bool, err error) {
	batch, err = payload.Calls(body, func(method []byte) { all = append(all, string(method)) })
	return all, batch, err
}

func nested(depth int) string {
	return `{"p":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

var soundCalls = map[string][]string{
	` {"jsonrpc":"2.0","method":"a","id":1}` + "\r\n": {"a"},
	`{"params":{"method":"inner"},"method":"a"}`:      {"a"},
	`{"method":"\u0061\n"}`:                           {"a\n"},
	`{"params":{"a":1,"A":2,"\u00e9":3},"method":""}`: {""},
	`[{"method":"a"},{"id":1},{"method":"b"}]`:        {"a", "", "b"},
	nested(payload.MaxDepth):                          {""},
}

var unsoundCalls = map[string]string{
	``:                                  "ends before",
	`{"method":"a"`:                     "ends before",
	`[{"method":"a"}`:                   "ends before",
	`{"method":"a","method":"b"}`:       "duplicate key",
	`{"method":"a","\u006dethod":"b"}`:  "duplicate key",
	`{"method":"a","p":{"x":1,"x":2}}`:  "duplicate key",
	`{"method":"a","Method":"b"}`:       "letter case",
	`{"METHOD":"b"}`:                    "letter case",
	`{"\u006dethod":"a"}`:               "escapes",
	`{"method\u0000":"b","method":"a"}`: "escapes",
	`{"method":"a"}{"method":"b"}`:      "data after",
	`[{"method":"a"}] x`:                "data after",
	"\uFEFF" + `{"method":"a"}`:         "byte-order mark",
	"{\"method\":\"a\xff\"}":            "UTF-8",
	`{"method":"\ud800"}`:               "not valid JSON",
	`{"method":"a",}`:                   "not valid JSON",
	`{"method":"a"/*hush*/}`:            "not valid JSON",
	`hush=1`:                            "not valid JSON",
	`{"method":["a"]}`:                  "must be a string",
	`{"method":null}`:                   "must be a string",
	`[]`:                                "no calls",
	`[{"method":"a"},[{"method":"b"}]]`: "call 2: a JSON-RPC call must be an object",
	`"hush"`:                            "must be an object",
	nested(payload.MaxDepth + 1):        "nests deeper",
	`{"method":"` + longValue + `"}`:    "longer than",
}

var longValue = strings.Repeat("1", payload.MaxValue+1)

func TestCalls(t *testing.T) {
	for body, want := range soundCalls {
		got, batch, err := methods([]byte(body))
		if err != nil || !slices.Equal(got, want) || batch != (body[0] == '[') {
			t.Errorf("%s: got %q, %t, %v; want %q", body, got, batch, err, want)
		}
	}
	for body, want := range unsoundCalls {
		if _, _, err := methods([]byte(body)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%.80s: got %v, want %s", body, err, want)
		}
	}
}

func TestTooLarge(t *testing.T) {
	for _, body := range []string{strings.Repeat(" ", payload.MaxBytes) + "{}", "[" + strings.Repeat("{},", payload.MaxCalls) + "{}]"} {
		if _, _, err := methods([]byte(body)); !errors.Is(err, payload.ErrTooLarge) {
			t.Errorf("got %v, want ErrTooLarge", err)
		}
	}
}

var spellings = map[string][]string{
	"1001":                 {`1001`, `"1001"`, `1001.0`, `1.001e3`, `100100E-2`, `"\u0031001"`, `"1001.00"`, `" +01001 "`, `1001.00000000000000000001`},
	"0":                    {`0`, `-0`, `0.0`, `0e9`, `"00"`, `-1e-399`},
	"-0.5":                 {`-0.5`, `-5e-1`, `"-.50"`},
	"12345678901234567891": {`12345678901234567891`, `1234567890123456789.1e1`},
	"é/a":                  {`"é/a"`, `"\u00e9\/a"`, `" é/a\t"`},
	"12e45678":             {`"12e45678"`},
	"1-2":                  {`"1-2"`},
	"true":                 {`true`, `"true"`},
	"":                     {`null`, `""`},
}

func TestSpellingsAreOneValue(t *testing.T) {
	for want, values := range spellings {
		for _, value := range values {
			got, err := payload.AppendField([]byte(">"), []byte(`{"sk":0,"order":{"x":[{"sk":1}],"sk":`+value+`},"z":2}`), "order.sk")
			if err != nil || string(got) != ">"+want {
				t.Errorf("%s: got %q, %v; want %q", value, got, err, want)
			}
		}
	}
	for _, body := range []string{``, `{}`, `null`, `{"order":null}`, `{"order":{}}`, `{"order.sk":1}`} {
		if got, err := payload.AppendField(nil, []byte(body), "order.sk"); err != nil || len(got) > 0 {
			t.Errorf("%s: got %q, %v; want nothing", body, got, err)
		}
	}
	if got, err := payload.AppendField(nil, []byte(`{"n\u00famero":7}`), "número"); err != nil || string(got) != "7" {
		t.Errorf("a key that encoders escape: got %q, %v", got, err)
	}
}

var unsoundFields = map[string]string{
	`{"order":{"sk":1,"sk":2}}`:           "duplicate key",
	`{"order":{"sk":1,"ſK":2}}`:           "letter case",
	"{\"order\":{\"s\u212a\":2}}":         "letter case",
	`{"order":{"sk":1},"Order":{"sk":2}}`: "letter case",
	`{"order":{"sk":[1]}}`:                "must be a string, a number",
	`{"order":{"sk":{}}}`:                 "must be a string, a number",
	`{"order":[{"sk":1}]}`:                "inside a JSON object",
	`[{"order":{"sk":1}}]`:                "inside a JSON object",
	`{"order":{"sk":1}} {}`:               "data after",
	`{"order":{"sk":1e999999999}}`:        "exponent",
	`{"order":{"sk":1e-2147483648}}`:      "exponent",
	`{"order":{"sk":`:                     "ends before",
	`{"order":{"sk":` + longValue + `}}`:  "longer than",
}

func TestUnsoundFields(t *testing.T) {
	for body, want := range unsoundFields {
		if got, err := payload.AppendField(nil, []byte(body), "order.sk"); err == nil || len(got) > 0 || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %q, %v; want %s", body, got, err, want)
		}
	}
}

// parsers are a lenient one, which folds case and lets the last duplicate win, and a strict one.
var parsers = []func([]byte, any) error{json.Unmarshal, func(b []byte, v any) error { return jsonv2.Unmarshal(b, v) }}

func FuzzCalls(f *testing.F) {
	for body := range soundCalls {
		f.Add([]byte(body))
	}
	for body := range unsoundCalls {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		sent := bytes.Clone(body)
		got, batch, err := methods(body)
		if !bytes.Equal(body, sent) {
			t.Fatal("the body was changed")
		}
		if err != nil {
			return
		}
		if !batch {
			body = slices.Concat([]byte("["), body, []byte("]"))
		}
		for _, parse := range parsers {
			var calls []struct {
				Method string `json:"method"`
			}
			err := parse(body, &calls)
			var want []string
			for _, call := range calls {
				want = append(want, call.Method)
			}
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%s: got %q, but a parser reads %q, %v", body, got, want, err)
			}
		}
	})
}

func FuzzField(f *testing.F) {
	for _, values := range spellings {
		for _, value := range values {
			f.Add([]byte(`{"order":{"sk":` + value + `}}`))
		}
	}
	for body := range unsoundFields {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		got, err := payload.AppendField(nil, body, "order.sk")
		if err != nil || len(body) == 0 {
			return
		}
		for _, parse := range parsers {
			var doc struct {
				Order struct {
					SK json.RawMessage `json:"sk"`
				} `json:"order"`
			}
			if err := parse(body, &doc); err != nil {
				t.Fatalf("%s: got %q, but a parser says %v", body, got, err)
			}
			var want string
			if json.Unmarshal(doc.Order.SK, &want) != nil {
				want = string(doc.Order.SK)
			}
			want = strings.TrimSpace(want)
			a, errA := strconv.ParseFloat(string(got), 64)
			b, errB := strconv.ParseFloat(want, 64)
			if string(got) != want && (a != b || errors.Is(errA, strconv.ErrSyntax) || errors.Is(errB, strconv.ErrSyntax)) {
				t.Errorf("%s: got %q, but a parser reads %q", body, got, want)
			}
		}
	})
}

func BenchmarkField(b *testing.B) {
	body := []byte(`{"email":"someone@example.com","order_number":1001}`)
	var value []byte
	for b.Loop() {
		value, _ = payload.AppendField(value[:0], body, "order_number")
	}
}
