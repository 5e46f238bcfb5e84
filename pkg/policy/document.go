package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	// MaxSize bounds a policy file in bytes, so that it fits one NATS message.
	MaxSize = 512 << 10
	// maxDepth bounds nesting. The other two bound the file once its aliases are written out.
	maxDepth         = 32
	maxItems         = 200_000
	maxExpandedBytes = 4 << 20
)

// An item is a YAML value with its aliases and merges written out.
type item struct {
	// name is the item's key or, in a list, the list's.
	name string
	line int
	kind yaml.Kind
	// text and tag are a scalar's.
	text, tag string
	items     []*item
}

// scalar makes an item of a key, or of a part of a value.
func scalar(name string, line int, text string) *item {
	return &item{name: name, line: line, kind: yaml.ScalarNode, text: text}
}

func (it *item) isNull() bool { return it.tag == "!!null" }

// size is about the length of the item as text.
func (it *item) size() int {
	n := len(it.text) + 1
	for _, child := range it.items {
		if n += child.size(); it.kind == yaml.MappingNode {
			n += len(child.name)
		}
	}
	return n
}

// A document expands a YAML tree within the limits.
type document struct {
	*faults
	items, bytes int
	tooBig       bool
}

// readDocument returns the file's one document, or nil after reporting why there is none.
func readDocument(src []byte, f *faults) *item {
	if len(src) > MaxSize {
		f.at(1, "the file is larger than %d KiB", MaxSize>>10)
		return nil
	}
	var root *item
	d := document{faults: f}
	for dec := yaml.NewDecoder(bytes.NewReader(src)); ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			f.syntax(src, err)
			return nil
		}
		switch it := d.expand(doc.Content[0], "the policy", doc.Content[0].Line, 1); {
		case d.tooBig:
			return nil
		case it.isNull():
		case root != nil:
			f.at(doc.Line, "a second YAML document starts here, but a policy is one document")
			return nil
		default:
			root = it
		}
	}
	if root == nil {
		f.at(1, "the policy is empty")
	}
	return root
}

func (f *faults) tooDeep(line int) { f.at(line, "the policy nests deeper than %d levels", maxDepth) }

func (f *faults) syntax(src []byte, err error) {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		f.at(1, "invalid YAML: %v", err)
		return
	}
	line, cause := load.Mark.Line, load.Message
	if strings.HasPrefix(cause, "exceeded max depth") { // the parser's own bound, which is far higher
		f.tooDeep(line)
		return
	}
	if line == 0 { // the encoding is at fault, and only the offset is known
		line = 1 + bytes.Count(src[:min(load.Mark.Index, len(src))], []byte("\n"))
		cause += "; save the file as UTF-8 text"
	}
	if start := load.ContextMark.Line; load.ContextMsg != "" && start != 0 && start != line {
		cause += fmt.Sprintf(" %s that starts on line %d", load.ContextMsg, start)
	}
	// The parser's words describe its state. These name the usual slips, most of them invisible.
	lines := strings.Split("\n"+string(src), "\n")
	text := lines[min(line, len(lines)-1)]
	nearby := strings.Join(lines[min(line-1, len(lines)):min(line+1, len(lines))], "")
	switch {
	case strings.HasPrefix(text, "```"):
		cause += "; remove the Markdown fence"
	case strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
		cause += "; indent with spaces, not tabs"
	case strings.Contains(nearby, "\u00a0"):
		cause += "; this line or the one before has a no-break space where YAML needs a plain one"
	case strings.Contains(load.ContextMsg, "flow"):
		cause += "; inside {...} or [...], quote any text that holds a brace or a comma"
	}
	f.at(line, "invalid YAML: %s", cause)
}

func (d *document) expand(n *yaml.Node, name string, line, depth int) *item {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	it := &item{name: name, line: line, kind: n.Kind, text: n.Value, tag: n.ShortTag()}
	d.items++
	d.bytes += len(name) + len(n.Value)
	switch {
	case d.tooBig:
	case depth > maxDepth:
		d.tooBig = true
		d.tooDeep(line)
	case d.items > maxItems || d.bytes > maxExpandedBytes:
		d.tooBig = true
		d.at(line, "with its aliases written out, the policy passes %d values or %d MiB", maxItems, maxExpandedBytes>>20)
	case !strings.HasPrefix(it.tag, "!!"):
		d.at(line, "the tag %q is not supported; quote text that starts with !", it.tag)
	case n.Kind == yaml.SequenceNode:
		for _, child := range n.Content {
			it.items = append(it.items, d.expand(child, name, child.Line, depth+1))
		}
	case n.Kind == yaml.MappingNode:
		it.items = d.entries(n, depth)
	}
	return it
}

// entries returns a mapping's own entries, then those that it merges in with << and does not set itself.
func (d *document) entries(n *yaml.Node, depth int) []*item {
	var own, merged []*item
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0]
		value := d.expand(pair[1], key.Value, key.Line, depth+1) // first, so that every entry counts toward the bounds
		if key.Kind != yaml.ScalarNode {
			d.at(key.Line, "a key must be plain text; quote any text that starts with a brace")
			continue
		}
		if first, ok := lines[key.Value]; ok {
			d.at(key.Line, "duplicate key %q: it is already on line %d", key.Value, first)
			continue
		}
		lines[key.Value] = key.Line
		if key.ShortTag() != "!!merge" {
			own = append(own, value)
			continue
		}
		for _, from := range oneOrMore(value) {
			merged = append(merged, d.mapping(from)...)
		}
	}
	for _, entry := range merged {
		if _, ok := lines[entry.name]; !ok {
			lines[entry.name] = entry.line
			own = append(own, entry)
		}
	}
	return own
}
