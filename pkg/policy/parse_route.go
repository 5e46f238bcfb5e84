package policy

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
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

// rewrite compiles the route's rewrite, or makes one to keep a key in the path from the upstream.
func (p *parser) rewrite(r *Route, it *item) {
	var keys []string
	for _, s := range p.policy.Identify.Key {
		if s.Kind == Path && !p.policy.Identify.Forward && r.pattern.index(s.Name) >= 0 {
			keys = append(keys, s.Name)
		}
	}
	template, ok := p.shortText(it, maxPattern)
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
