package policy

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

var (
	muxConflict = regexp.MustCompile(`(?s)conflicts with pattern ("(?:[^"\\]|\\.)*") \(registered at .*?\):\n(.*)`)
	muxPreamble = regexp.MustCompile(`^parsing ".*": at offset \d+: `)
)

// match gives the route its pattern, and reports whether that is sound.
func (p *parser) match(r *Route, it *item) bool {
	text, ok := p.shortText(it, maxPattern)
	if !ok {
		return false
	}
	cause := p.handle(text)
	if cause == "" {
		cause = p.conflict(text)
	}
	if cause != "" {
		p.at(it.line, "match %q: %s", text, cause)
		return false
	}
	p.routeLines[text] = it.line
	r.Pattern, r.pattern = text, splitPattern(text)
	for _, s := range r.pattern.segments {
		if s.kind != literal && s.text != "" {
			p.wildcards[s.text] = true
		}
	}
	if cause := r.pattern.pitfall(); cause != "" {
		p.at(it.line, "match %q: %s", text, cause)
	} else if twin := p.policy.router.add(r); twin != nil {
		p.at(it.line, "match %q differs only in letter case from the route on line %d", text, p.routeLines[twin.Pattern])
	}
	return true
}

// conflict returns ServeMux's words for the pattern's conflict with the earliest route that it has one with.
func (p *parser) conflict(text string) (cause string) {
	var first string
	p.policy.router.conflicts(new(splitPattern(text)), func(r *Route) {
		if first == "" || p.routeLines[r.Pattern] < p.routeLines[first] {
			first = r.Pattern
		}
	})
	if first == "" {
		return ""
	}
	return p.handle(first, text)
}

// handle offers patterns to a ServeMux, and returns the cause if it refuses, which it does only by panicking.
func (p *parser) handle(patterns ...string) (cause string) {
	defer func() {
		if refusal := recover(); refusal != nil {
			cause = muxPreamble.ReplaceAllString(fmt.Sprint(refusal), "")
			if m := muxConflict.FindStringSubmatch(cause); m != nil {
				other, _ := strconv.Unquote(m[1])
				cause = fmt.Sprintf("conflicts with the route on line %d: %s", p.routeLines[other], strings.Join(strings.Fields(m[2]), " "))
			}
		}
	}()
	mux := http.NewServeMux()
	for _, pattern := range patterns {
		mux.Handle(pattern, http.NotFoundHandler())
	}
	return ""
}

// plausibleHost tells a host from the first segment of a path, such as v1, api or v1.2.
var plausibleHost = regexp.MustCompile(`(?i)^(localhost|.+\.|.+\.[a-z][a-z0-9-]+|\d+(\.\d+){3}|.*:.*:.*)$`)

// pitfall says why a pattern that ServeMux accepts would not match the requests that its author has in mind.
func (p *pattern) pitfall() string {
	if p.method != strings.ToUpper(p.method) {
		return "write the method in upper case"
	}
	isMethod := slices.Contains([]string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}, p.host)
	if isMethod || !httpguts.ValidHostHeader(p.host) || strings.Contains(p.host, "*") || strings.Count(p.host, ":") == 1 {
		return "write one method and a plain space, then a path that starts with / or with a host that has no scheme, port or *"
	}
	if p.host != "" && !plausibleHost.MatchString(p.host) {
		return fmt.Sprintf("the path must start with /, or %q is read as a host; if it is one, write it with a final dot", p.host)
	}
	for i, s := range p.segments {
		switch {
		case s.kind == remainder && i < len(p.segments)-1 || s.kind == literal && (s.text == "." || s.text == ".."):
			return `the path must not have an empty, "." or ".." segment`
		case s.kind != literal:
		case strings.Contains(s.text, "?"):
			return "a pattern cannot match on the query"
		case s.text == "*" || s.text == "**":
			return "* is not a wildcard: write {name} for one segment, or end with / for a subtree"
		case s.text[0] == ':' && len(s.text) > 1:
			return fmt.Sprintf("%s is not a wildcard: write {%s}", s.text, s.text[1:])
		}
	}
	return ""
}
