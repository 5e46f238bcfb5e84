package policy

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"go.yaml.in/yaml/v4"
	"golang.org/x/net/http/httpguts"

	"github.com/weirmeter/weir/pkg/meter"
)

// The readers in this file take a nil item for an absent field. After reporting a fault they return a harmless value,
// so that parsing goes on and finds the other faults.

const (
	maxDuration = 366 * 24 * time.Hour
	maxPlaces   = 18
)

// mapping returns a mapping's entries. A key with nothing after it is an empty mapping.
func (f *faults) mapping(it *item) []*item {
	return f.children(it, yaml.MappingNode, "a mapping of keys to values")
}

func (f *faults) list(it *item) []*item { return f.children(it, yaml.SequenceNode, "a list") }

func (f *faults) children(it *item, kind yaml.Kind, want string) []*item {
	if it == nil || it.isNull() {
		return nil
	}
	if it.kind != kind {
		f.at(it.line, "%s: want %s", it.name, want)
		return nil
	}
	return it.items
}

// oneOrMore reads a list whose brackets may be left out around a single value.
func oneOrMore(it *item) []*item {
	switch {
	case it == nil:
		return nil
	case it.kind == yaml.SequenceNode:
		return it.items
	default:
		return []*item{it}
	}
}

// some is oneOrMore for a list that may be absent but not empty.
func (f *faults) some(it *item) []*item {
	items := oneOrMore(it)
	if it != nil && len(items) == 0 {
		f.at(it.line, "%s: the list is empty", it.name)
	}
	return items
}

// fields returns a mapping's entries by key. A misspelt one stands in for the field that it resembles.
func (f *faults) fields(it *item, of string, known ...string) map[string]*item {
	fields := map[string]*item{}
	for _, entry := range f.mapping(it) {
		if slices.Contains(known, entry.name) {
			fields[entry.name] = entry
			continue
		}
		f.at(entry.line, "unknown field %q in %s%s", entry.name, of, f.suggest(entry.name, known))
		if near := f.nearest(entry.name, known); near != "" && fields[near] == nil {
			fields[near] = entry
		}
	}
	return fields
}

// require reports the fields that it lacks.
func (f *faults) require(it *item, fields map[string]*item, of string, names ...string) {
	for _, name := range names {
		if fields[name] == nil && (it.kind == yaml.MappingNode || it.isNull()) {
			f.at(it.line, "%s needs %q", of, name)
		}
	}
}

// forbid reports the fields that are present but do not apply.
func (f *faults) forbid(fields map[string]*item, why string, names ...string) {
	for _, name := range names {
		if it := fields[name]; it != nil {
			f.at(it.line, "%s %s", name, why)
		}
	}
}

// choose returns the place in names of the one field that is present, or -1.
func (f *faults) choose(fields map[string]*item, names []string) int {
	chosen := slices.IndexFunc(names, func(name string) bool { return fields[name] != nil })
	if chosen >= 0 {
		f.forbid(fields, "cannot be given together with "+names[chosen], names[chosen+1:]...)
	}
	return chosen
}

// text returns a scalar without its surrounding space, and whether there is one.
func (f *faults) text(it *item) (string, bool) {
	if it == nil {
		return "", false
	}
	text := strings.TrimSpace(it.text)
	switch {
	case it.kind != yaml.ScalarNode:
		f.at(it.line, "%s: want a single value, not a list or a mapping", it.name)
	case it.isNull() || text == "":
		f.at(it.line, "%s: the value is missing", it.name)
	default:
		return text, true
	}
	return "", false
}

// shortText is text for a value of at most that many bytes.
func (f *faults) shortText(it *item, most int) (string, bool) {
	text, ok := f.text(it)
	if len(text) > most {
		f.at(it.line, "%s: the text is longer than %d bytes", it.name, most)
		return "", false
	}
	return text, ok
}

// atMost returns no more than that many of the items, which are those of it.
func (f *faults) atMost(most int, it *item, items []*item) []*item {
	if len(items) > most {
		f.at(items[most].line, "%s: there may be at most %d", it.name, most)
		return items[:most]
	}
	return items
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// checkName keeps names fit for a header, a URL and a column.
func (f *faults) checkName(line int, of, name string) {
	if !validName.MatchString(name) {
		f.at(line, "%s name %q must be 1 to 64 letters, digits, '_', '.' or '-', and start with a letter or digit", of, name)
	}
}

// word returns the value's place in words, in any letter case, or -1.
func (f *faults) word(it *item, words ...string) int {
	text, ok := f.text(it)
	i := slices.Index(words, strings.ToLower(text))
	if ok && i < 0 {
		f.at(it.line, "%s: unknown value %q%s", it.name, text, f.suggest(text, words))
	}
	return i
}

func (f *faults) flag(it *item) bool {
	if it != nil && slices.Contains([]string{"yes", "on", "no", "off"}, strings.ToLower(it.text)) { // YAML 1.1
		return strings.EqualFold(it.text, "yes") || strings.EqualFold(it.text, "on")
	}
	return f.word(it, "false", "true") == 1
}

// The exponent is short so that no number is costly to compare or print.
var numeral = regexp.MustCompile(`^[+-]?(\d[\d_]{0,39}(\.\d{0,40})?|\.\d{1,40})([eE][+-]?\d{1,2})?$`)

// parseNumber reads the digits as written, never through a float.
func parseNumber(text string) (decimal.Decimal, bool) {
	if !numeral.MatchString(text) {
		return decimal.Zero, false
	}
	n, err := decimal.NewFromString(strings.ReplaceAll(text, "_", ""))
	return n, err == nil
}

// number reads from 0 to meter.MaxAmount, with at most that many decimal places.
func (f *faults) number(it *item, places int32) (decimal.Decimal, bool) {
	text, ok := f.text(it)
	if !ok {
		return decimal.Zero, false
	}
	switch n, ok := parseNumber(text); {
	case !ok:
		f.at(it.line, "%s: %q is not a number; write it like 1000, 1_000_000 or 0.25, with no commas or units", it.name, text)
	case n.IsNegative() || n.GreaterThan(decimal.NewFromInt(meter.MaxAmount)):
		f.at(it.line, "%s: %s must be from 0 to %d", it.name, text, int64(meter.MaxAmount))
	case places == 0 && (!n.IsInteger() || looksGrouped.MatchString(text)):
		f.at(it.line, "%s: %s must be a whole number, with no decimal point", it.name, text)
	case !n.Shift(places).IsInteger():
		f.at(it.line, "%s: %s has more than %d decimal places", it.name, text, places)
	default:
		return n, true
	}
	return decimal.Zero, false
}

// looksGrouped matches 1.000, which is a thousand in much of the world.
var looksGrouped = regexp.MustCompile(`\.000$`)

func (f *faults) decimal(it *item) decimal.Decimal {
	n, _ := f.number(it, maxPlaces)
	return n
}

func (f *faults) amount(it *item, otherwise int64) int64 {
	if n, ok := f.number(it, 0); ok {
		return n.IntPart()
	}
	return otherwise
}

var (
	wholeDays = regexp.MustCompile(`^(\d{1,5})d$`)
	// spokenDurations are what people type for a duration.
	spokenDurations = map[string]string{"second": "1s", "minute": "1m", "hour": "1h", "week": "7d"}
)

// duration reads a Go duration or whole days. The words are what else the field accepts.
func (f *faults) duration(it *item, least, otherwise time.Duration, words ...string) time.Duration {
	text, ok := f.text(it)
	if !ok {
		return otherwise
	}
	d, err := time.ParseDuration(text)
	if days := wholeDays.FindStringSubmatch(text); days != nil {
		n, _ := strconv.Atoi(days[1])
		d, err = time.Duration(n)*24*time.Hour, nil
	}
	switch {
	case err != nil:
		hint := "; write a number and a unit (ms, s, m, h or d), like 90s"
		if near := f.nearest(text, words); near != "" {
			hint = didYouMean(near)
		} else if near := spokenDurations[strings.ToLower(text)]; near != "" {
			hint = didYouMean(near)
		} else if len(words) > 0 {
			hint += ", or " + strings.Join(words, " or ")
		}
		f.at(it.line, "%s: %q is not a duration%s", it.name, text, hint)
	case d < least || d > maxDuration:
		f.at(it.line, "%s: %s must be from %v to 366d", it.name, text, least)
	default:
		return d
	}
	return otherwise
}

var validStatus = regexp.MustCompile(`^(?i)[1-5](\d\d|xx)$`)

func (f *faults) statuses(items []*item) (set StatusSet) {
	for _, it := range items {
		text, ok := f.text(it)
		if !ok {
			continue
		}
		if !validStatus.MatchString(text) {
			f.at(it.line, "%s: %q is not a status from 100 to 599, or a class like 5xx", it.name, text)
		} else if status, err := strconv.Atoi(text); err == nil {
			set.add(status, status)
		} else {
			class := int(text[0]-'0') * 100
			set.add(class, class+99)
		}
	}
	return set
}

// sources reads one or more sources of the allowed kinds.
func (f *faults) sources(it *item, allowed ...SourceKind) []Source {
	var kinds []string
	for _, kind := range allowed {
		kinds = append(kinds, kind.String())
	}
	var sources []Source
	for _, it := range f.some(it) {
		if it.kind == yaml.MappingNode && len(it.items) == 1 {
			f.at(it.line, `%s: write "%s:%s", with no space after the colon`, it.name, it.items[0].name, it.items[0].text)
			continue
		}
		text, ok := f.text(it)
		if !ok {
			continue
		}
		word, name, _ := strings.Cut(text, ":")
		i := f.word(scalar(it.name, it.line, word), kinds...)
		if i < 0 {
			continue
		}
		kind, name := allowed[i], strings.TrimSpace(name)
		if kind == Header {
			name = http.CanonicalHeaderKey(name)
		}
		switch source := newSource(kind, name); {
		case kind.takesName() && name == "":
			f.at(it.line, "%s: %s needs a name, as in %s:NAME", it.name, kind, kind)
		case !kind.takesName() && name != "":
			f.at(it.line, "%s: %s takes no name", it.name, kind)
		case kind == Header && !httpguts.ValidHeaderFieldName(name):
			f.at(it.line, "%s: %q is not a valid header name", it.name, name)
		case kind == Header && strings.HasPrefix(name, "Weir-"):
			f.at(it.line, "%s: a client's Weir-* headers are dropped, so %q would never have a value", it.name, name)
		case kind == JSON && slices.Contains(strings.Split(name, "."), ""):
			f.at(it.line, "%s: %q has an empty step; write it like order.number", it.name, name)
		case slices.Contains(sources, source):
			f.at(it.line, "%s: %q is listed twice", it.name, text)
		case len(sources) == maxSources:
			f.at(it.line, "%s: the list is longer than %d", it.name, maxSources)
		default:
			sources = append(sources, source)
		}
	}
	return sources
}
