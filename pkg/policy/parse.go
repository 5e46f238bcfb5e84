package policy

import (
	"bytes"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strings"
	"time"
)

// These bound the work of parsing a policy, and of deciding one request under it.
const (
	maxRoutes  = 5000
	maxPattern = 1024 // or rewrite
	maxLimits  = 16   // of one plan or route
	maxSources = 8
	maxRefusal = 64 << 10
)

// Load reads and parses the policy file at path.
func Load(path string) (*Policy, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the policy: %w", err)
	}
	defer file.Close()
	src, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the policy: %w", err)
	}
	return Parse(path, src)
}

// Parse checks and compiles a policy. The filename is only for the error, which is an [*Error].
func Parse(filename string, src []byte) (*Policy, error) {
	p := parser{
		policy:      &Policy{Plans: map[string]*Plan{}, Meters: map[string]*Meter{}},
		routeLines:  map[string]int{},
		wildcards:   map[string]bool{},
		routeLimits: map[string]*Limit{},
	}
	if root := readDocument(src, &p.faults); root != nil {
		p.top(root)
	}
	if err := p.err(filename); err != nil {
		return nil, err
	}
	p.policy.Source = bytes.Clone(src)
	return p.policy, nil
}

// A parser builds one policy. Each section is read after those that it refers to.
type parser struct {
	faults
	policy *Policy

	routeLines  map[string]int    // by pattern
	wildcards   map[string]bool   // of every route
	routeLimits map[string]*Limit // by name
	limitLines  []int             // by Limit.Index
	dearest     Cost              // of one call that a plan's limits can meet
}

func (p *parser) top(root *item) {
	fields := p.fields(root, "the policy",
		"identify", "trusted_proxies", "plans", "routes", "meters", "refusal", "headers", "unbilled", "close_after", "on_outage")
	policy := p.policy

	identify := p.fields(fields["identify"], "identify", "key", "forward", "person")
	policy.Identify = Identify{
		Key:     p.sources(identify["key"], Bearer, Header, Query, Path),
		Forward: p.flag(identify["forward"]),
		Person:  p.sources(identify["person"], Header, Query, Path),
	}
	if identify["key"] == nil {
		policy.Identify.Key = []Source{newSource(Bearer, ""), newSource(Header, "X-Api-Key")}
	}

	p.meters(fields["meters"])
	p.routes(fields["routes"])
	p.checkWildcards(identify["key"], policy.Identify.Key)
	p.checkWildcards(identify["person"], policy.Identify.Person)
	for _, it := range p.mapping(fields["plans"]) {
		policy.Plans[it.name] = p.plan(it)
	}
	p.credits()

	policy.TrustedProxies = p.networks(fields["trusted_proxies"])
	policy.Refusal = p.refusal(fields["refusal"])
	policy.Headers.XRateLimit = fields["headers"] == nil
	for _, it := range oneOrMore(fields["headers"]) {
		switch p.word(it, "x-ratelimit", "ietf") {
		case 0:
			policy.Headers.XRateLimit = true
		case 1:
			policy.Headers.IETF = true
		}
	}
	policy.Unbilled = p.statuses(oneOrMore(fields["unbilled"]))
	if fields["unbilled"] == nil {
		for _, status := range []int{401, 403, 408, 429} {
			policy.Unbilled.add(status, status)
		}
		policy.Unbilled.add(500, 599)
	}
	policy.CloseAfter = p.duration(fields["close_after"], 0, 72*time.Hour)
	if p.word(fields["on_outage"], "local", "refuse") == 1 {
		policy.OnOutage = OutageRefuse
	}
}

func (p *parser) plan(it *item) *Plan {
	p.checkName(it.line, "plan", it.name)
	fields := p.fields(it, "a plan", "limits", "price", "prepaid")
	plan := &Plan{Name: it.name, Price: p.price(fields["price"])}
	for _, entry := range p.limitList(fields["limits"]) {
		l := p.limit(entry, plan.Price)
		if l == nil {
			continue
		}
		if other := p.routeLimits[l.Name]; other != nil {
			p.at(entry.line, "the route limit on line %d is also named %q, and one request could meet both: rename one",
				p.limitLines[other.Index], l.Name)
		}
		p.checkWildcards(entry, l.By)
		l.meets(p.dearest)
		plan.Limits = p.appendLimit(plan.Limits, p.register(l, entry), entry)
	}
	plan.ReadsBody, plan.Prepaid = readsBody(plan.Limits), p.prepaid(fields["prepaid"], plan)
	return plan
}

// checkWildcards reports the path sources that no route could fill.
func (p *parser) checkWildcards(it *item, sources []Source) {
	for _, s := range sources {
		if s.Kind == Path && !p.wildcards[s.Name] && !p.full() {
			p.at(it.line, "%s: no route has the wildcard {%s}%s", s, s.Name, p.suggest(s.Name, sortedKeys(p.wildcards)))
		}
	}
}

func (p *parser) networks(it *item) (networks Networks) {
	for _, it := range oneOrMore(it) {
		text, ok := p.text(it)
		if !ok {
			continue
		}
		prefix, err := netip.ParsePrefix(text)
		if !strings.Contains(text, "/") {
			var addr netip.Addr
			addr, err = netip.ParseAddr(text)
			prefix = netip.PrefixFrom(addr, addr.BitLen())
		}
		if err != nil {
			p.at(it.line, "%s: %q is not an address or a network like 10.0.0.0/8", it.name, text)
			continue
		}
		if prefix = prefix.Masked(); prefix.Addr().Is4In6() {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
		}
		networks = append(networks, prefix)
	}
	return networks
}
