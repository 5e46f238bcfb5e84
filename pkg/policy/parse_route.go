package policy

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/net/http/httpguts"
)

func (p *parser) routes(it *item) {
	p.dearest = unrouted.dearest()
	items := p.list(it)
	if len(items) > maxRoutes {
		p.at(items[maxRoutes].line, "the policy has more than %d routes", maxRoutes)
		return
	}
	// A route may use a limit by name before another defines it, so all definitions are read first.
	entries := make([][]*item, len(items))
	for i, it := range items {
		fields := p.fields(it, "a route", "match", "cu", "jsonrpc", "limits", "public", "exempt", "rewrite")
		p.require(it, fields, "a route", "match")
		p.policy.Routes = append(p.policy.Routes, p.route(fields))
		entries[i] = p.limitList(fields["limits"])
		for _, entry := range entries[i] {
			p.defineRouteLimit(entry)
		}
	}
	for i, r := range p.policy.Routes {
		dearest := r.dearest()
		for _, entry := range entries[i] {
			if l := p.routeLimit(r, entry); l != nil {
				l.meets(dearest)
				r.Limits = p.appendLimit(r.Limits, l, entry)
			}
		}
		r.Limits = slices.Clip(r.Limits) // so that a caller's append cannot write into the policy
		r.readsBody = r.JSONRPC != nil || readsBody(r.Limits)
		if !r.Exempt && !r.Public {
			p.dearest = p.dearest.dearer(dearest)
		}
	}
}

func (p *parser) route(fields map[string]*item) *Route {
	r := &Route{CU: p.amount(fields["cu"], 1), Public: p.flag(fields["public"]), Exempt: p.flag(fields["exempt"])}
	if r.Exempt {
		p.forbid(fields, "cannot be given on an exempt route, which is neither checked nor metered", "limits", "jsonrpc")
	}
	if it := fields["jsonrpc"]; it != nil {
		r.JSONRPC, r.methods, r.folded = map[string]Cost{}, map[string]method{}, map[string]Cost{}
		for _, entry := range p.mapping(it) {
			r.price(entry.name, p.methodCost(entry))
		}
	}
	if p.match(r, fields["match"]) {
		p.rewrite(r, fields["rewrite"])
	}
	return r
}

func (p *parser) methodCost(it *item) Cost {
	if it.name == "" || it.name != strings.TrimSpace(it.name) {
		p.at(it.line, "the JSON-RPC method %q is empty or has space around it", it.name)
	}
	if it.kind != yaml.MappingNode {
		cu := p.amount(it, 0)
		return Cost{cu, cu}
	}
	fields := p.fields(it, "a JSON-RPC method", "cu", "throughput")
	p.require(it, fields, "a JSON-RPC method", "cu")
	cu := p.amount(fields["cu"], 0)
	return Cost{cu, p.amount(fields["throughput"], cu)}
}

var (
	muxConflict = regexp.MustCompile(`(?s)conflicts with pattern ("(?:[^"\\]|\\.)*") \(registered at .*?\):\n(.*)`)
	muxPreamble = regexp.MustCompile(`^parsing ".*": at offset \d+: `)
)

// match gives the route its pattern, and reports whether that is sound.
func (p *parser) match(r *Route, it *item) bool {
	text, ok := p.text(it)
	if !ok {
		return false
	}
	if len(text) > maxPattern {
		p.at(it.line, "match: the pattern is longer than %d bytes", maxPattern)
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

// rewrite compiles the route's rewrite, or makes one to keep a key in the path from the upstream.
func (p *parser) rewrite(r *Route, it *item) {
	var keys []string
	for _, s := range p.policy.Identify.Key {
		if s.Kind == Path && !p.policy.Identify.Forward && r.pattern.index(s.Name) >= 0 {
			keys = append(keys, s.Name)
		}
	}
	template, ok := p.text(it)
	if !ok {
		if keys != nil {
			r.rewrite = rewriteWithout(&r.pattern, keys)
		}
		return
	}
	var err error
	if r.rewrite, err = compileRewrite(template, &r.pattern); err != nil {
		p.at(it.line, "%v", err)
	}
	for _, s := range r.rewrite {
		if s.kind == wildcard && slices.Contains(keys, s.text) {
			p.at(it.line, "rewrite would pass the key {%s} to the upstream: leave it out, or set identify.forward", s.text)
		}
	}
}

// isReference reports whether a route's limit gives only a name.
func isReference(entry *item) bool { return len(entry.items) == 1 && entry.items[0].name == "name" }

func (p *parser) defineRouteLimit(entry *item) {
	if isReference(entry) {
		return
	}
	l := p.limit(entry, nil)
	if l == nil {
		return
	}
	if first := p.routeLimits[l.Name]; first == nil {
		p.routeLimits[l.Name] = p.register(l, entry)
	} else if !first.sameRule(l) {
		p.at(entry.line, "limit %q is defined differently on line %d, and routes that name it share its counter: make them agree, or rename one",
			l.Name, p.limitLines[first.Index])
	}
}

// routeLimit returns the limit that an entry defines or names, and checks that it suits the route.
func (p *parser) routeLimit(r *Route, entry *item) *Limit {
	i := slices.IndexFunc(entry.items, func(it *item) bool { return it.name == "name" })
	if i < 0 {
		return nil
	}
	name, ok := p.text(entry.items[i])
	l := p.routeLimits[name]
	if l == nil {
		if ok && isReference(entry) && !p.full() {
			p.at(entry.line, "no route defines a limit named %q%s", name, p.suggest(name, sortedKeys(p.routeLimits)))
		}
		return nil
	}
	if r.Public && (l.CountsBy(Key) || l.CountsBy(Account)) {
		p.at(entry.line, `limit %q counts by key or account, which a request to a public route does not have: set "by", for example to ip`, name)
	}
	for _, s := range l.By {
		if s.Kind == Path && r.Pattern != "" && r.pattern.index(s.Name) < 0 {
			p.at(entry.line, "limit %q counts by %s, but %q has no wildcard {%s}", name, s, r.Pattern, s.Name)
		}
	}
	return l
}
