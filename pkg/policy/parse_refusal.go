package policy

import (
	_ "embed"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
	"golang.org/x/net/http/httpguts"
)

//go:embed problem.yaml
var defaultBody []byte

// ownHeaders are set by Weir or by the server, and another value would break the response or its promises.
var ownHeaders = []string{
	"Connection", "Content-Encoding", "Content-Length", "Ratelimit", "Ratelimit-Policy", "Retry-After", "Trailer",
	"Transfer-Encoding", "X-Ratelimit-Limit", "X-Ratelimit-Remaining", "X-Ratelimit-Reset",
}

func (p *parser) refusal(it *item) *Refusal {
	if it != nil && it.size() > maxRefusal {
		p.at(it.line, "the refusal is larger than %d KiB", maxRefusal>>10)
		return nil
	}
	fields := p.fields(it, "refusal", "body", "headers")
	r := &Refusal{ContentType: "application/json", Header: http.Header{}}
	body := fields["body"]
	if body == nil {
		r.ContentType, body = "application/problem+json", readDocument(defaultBody, &p.faults)
	} else if body.isNull() {
		p.at(body.line, "body: the value is missing")
	}
	p.template(r, body)

	for _, entry := range p.mapping(fields["headers"]) {
		name := http.CanonicalHeaderKey(entry.name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			p.at(entry.line, "%q is not a valid header name", name)
		case slices.Contains(ownHeaders, name):
			p.at(entry.line, "Weir sets the header %q itself", entry.name)
		case r.Header[name] != nil:
			p.at(entry.line, "the header %q is given twice", name)
		}
		for _, it := range p.some(entry) {
			value, _ := p.text(it)
			if !httpguts.ValidHeaderFieldValue(value) {
				p.at(it.line, "%s: a header's value cannot hold a line break or a control character", it.name)
			} else if strings.Contains(value, "${") {
				p.at(it.line, "%s: placeholders work only in the body", it.name)
			}
			r.Header[name] = append(r.Header[name], value)
		}
		r.Header[name] = slices.Clip(r.Header[name])
	}
	if contentType := r.Header.Get("Content-Type"); contentType != "" {
		r.ContentType = contentType
		r.Header.Del("Content-Type")
	}
	return r
}

// template adds a value to the end of the body.
func (p *parser) template(r *Refusal, it *item) {
	if it.kind == yaml.ScalarNode {
		p.templateScalar(r, it)
		return
	}
	brackets := "[]"
	if it.kind == yaml.MappingNode {
		brackets = "{}"
	}
	r.tail = append(r.tail, brackets[0])
	for i, child := range it.items {
		if i > 0 {
			r.tail = append(r.tail, ',')
		}
		if it.kind == yaml.MappingNode {
			if strings.Contains(child.name, "${") {
				p.at(child.line, "a placeholder cannot be in a key")
			}
			r.tail = append(appendEscaped(append(r.tail, '"'), child.name), '"', ':')
		}
		p.template(r, child)
	}
	r.tail = append(r.tail, brackets[1])
}

func (p *parser) templateScalar(r *Refusal, it *item) {
	switch it.tag {
	case "!!null":
		r.tail = append(r.tail, "null"...)
	case "!!bool", "!!int", "!!float":
		text := strings.ToLower(it.text)
		if !jsontext.Value(text).IsValid() {
			p.at(it.line, "%s: %q is not how JSON writes a number; quote it if it is text", it.name, it.text)
		}
		r.tail = append(r.tail, text...)
	default:
		p.templateText(r, it)
	}
}

var placeholderMark = regexp.MustCompile(`\$\{([^}]*)(\}?)`)

func (p *parser) templateText(r *Refusal, it *item) {
	quote, done := `"`, 0
	if i := slices.IndexFunc(placeholders, func(name string) bool { return it.text == "${"+name+"}" }); i >= 0 && placeholder(i).isNumber() {
		quote = ""
	}
	r.tail = append(r.tail, quote...)
	for _, m := range placeholderMark.FindAllStringSubmatchIndex(it.text, -1) {
		name := it.text[m[2]:m[3]]
		i := slices.Index(placeholders, name)
		if m[4] == m[5] {
			p.at(it.line, "%s: a placeholder opens with ${ and never closes", it.name)
		} else if i < 0 {
			p.at(it.line, "unknown placeholder ${%s}%s", name, p.suggest(name, placeholders))
		}
		r.holes = append(r.holes, hole{appendEscaped(r.tail, it.text[done:m[0]]), placeholder(i)})
		r.tail, done = nil, m[1]
	}
	r.tail = append(appendEscaped(r.tail, it.text[done:]), quote...)
}
