package policy_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/weirmeter/weir/pkg/policy"
)

const (
	schemaPath    = "../../schemas/policy.schema.json"
	referencePath = "../../docs/policy.md"
)

func readFile(t testing.TB, path string) string {
	t.Helper()
	src, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(src)
}

// published returns the example files and the policies in the reference.
func published(t testing.TB) (sources []string) {
	t.Helper()
	paths, _ := filepath.Glob("../../examples/*.yaml")
	for _, path := range paths {
		sources = append(sources, readFile(t, path))
	}
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readFile(t, referencePath), -1)
	for _, block := range blocks {
		sources = append(sources, block[1])
	}
	if len(paths) < 5 || len(blocks) < 5 {
		t.Fatalf("found only %d examples and %d policies in the reference", len(paths), len(blocks))
	}
	return sources
}

func TestSchemaAndParserAgree(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	validate := func(src string) error {
		var doc any
		if err := yaml.Unmarshal([]byte(src), &doc); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(doc)
	}
	for _, src := range published(t) {
		parse(t, src)
		if err := validate(src); err != nil {
			t.Errorf("%s\n%v", src, err)
		}
	}
	for _, src := range []string{
		"plan: {}",
		"routes: [{cu: 1}]",
		"routes: [{match: /a, cu: -1}]",
		"unbilled: [6xx]",
		withLimit("requests: 1"),
		withLimit("requests: 1, cu: 1, per: 1s"),
		withLimit("requests: 1, per: 1 sec"),
		withLimit("requests: 1, per: 1s, by: host"),
		withCharge("meter: cu"),
	} {
		if _, err := policy.Parse("p.yaml", []byte(src)); err == nil || validate(src) == nil {
			t.Errorf("the parser or the schema accepts %s", src)
		}
	}
}

// The parser lists its choices when it meets a word like none of them.
func TestSchemaAndReferenceHaveEveryChoice(t *testing.T) {
	const odd = "qqqqqqqq"
	probes := map[string]string{
		"":          odd + ": 1",
		"identify":  "identify: {" + odd + ": 1}",
		"plan":      "plans: {a: {" + odd + ": 1}}",
		"route":     "routes: [{match: /, " + odd + ": 1}]",
		"method":    "routes: [{match: /, jsonrpc: {m: {cu: 1, " + odd + ": 1}}}]",
		"limit":     withLimit("concurrent: 1, " + odd + ": 1"),
		"meter":     "meters: {m: {event: e, " + odd + ": 1}}",
		"price":     "plans: {a: {price: {currency: USD, " + odd + ": 1}}}",
		"charge":    withCharge("meter: cu, unit: 1, " + odd + ": 1"),
		"package":   withCharge("meter: cu, package: {size: 1, price: 1, " + odd + ": 1}"),
		"tier":      withCharge("meter: cu, volume: [{unit: 1, " + odd + ": 1}]"),
		"refusal":   "refusal: {" + odd + ": 1}",
		"headers":   "headers: " + odd,
		"on_outage": "on_outage: " + odd,
		"window":    withLimit("cu: 1, per: 1s, window: " + odd),
		"sync":      withLimit("cu: 1, per: 1s, sync: " + odd),
	}
	type definition struct {
		Properties map[string]any
		Enum       []string
	}
	var schema struct {
		definition
		Defs map[string]definition `json:"$defs"`
	}
	if err := json.Unmarshal([]byte(readFile(t, schemaPath)), &schema); err != nil {
		t.Fatal(err)
	}
	schema.Defs[""] = schema.definition
	reference := readFile(t, referencePath)
	for name, def := range schema.Defs {
		want := slices.AppendSeq(def.Enum, maps.Keys(def.Properties))
		if len(want) == 0 && probes[name] == "" {
			continue
		}
		_, choices, _ := strings.Cut(refuse(t, probes[name]).Error(), "the choices are ")
		got := strings.Split(choices, ", ")
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("%q: the parser has %v, the schema %v", name, got, want)
		}
		for _, word := range got {
			if !strings.Contains(reference, "`"+word+"`") {
				t.Errorf("the reference does not mention %q", word)
			}
		}
	}
}
