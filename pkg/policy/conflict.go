package policy

// ServeMux compares each subtree pattern with every other, which takes seconds for thousands of them. The router finds
// the few that a pattern can overlap.

// conflicts calls found with each route that some request would match as well as p, with neither more specific.
func (t *router) conflicts(p *pattern, found func(*Route)) {
	n := t.anyHost
	if p.host != "" {
		n = t.hosts[hostKey(p.host)]
	}
	n.overlapping(p.segments, func(routes []*Route) {
		for _, r := range routes {
			if p.conflicts(&r.pattern) {
				found(r)
			}
		}
	})
}

// overlapping visits every route at or below n that could share a path with the segments.
func (n *node) overlapping(segments []segment, visit func([]*Route)) {
	if n == nil {
		return
	}
	if len(segments) == 0 {
		visit(n.end)
		return
	}
	visit(n.remainder)
	rest := segments[1:]
	switch segments[0].kind {
	case slash:
		visit(n.slash)
		return
	case literal:
		n.child(segments[0].text).overlapping(rest, visit)
		n.wildcard.overlapping(rest, visit)
		return
	case remainder:
		visit(n.end)
		visit(n.slash)
		rest = segments
	}
	for _, child := range n.literals {
		child.overlapping(rest, visit)
	}
	n.wildcard.overlapping(rest, visit)
}

// conflicts reports whether the patterns share a request, and either both or neither match one that the other does not.
func (p *pattern) conflicts(q *pattern) bool {
	pWider, qWider := !covers(q.method, p.method), !covers(p.method, q.method)
	if p.host != q.host || pWider && qWider {
		return false
	}
	for i := range min(len(p.segments), len(q.segments)) {
		switch a, b := p.segments[i], q.segments[i]; {
		case a.kind == remainder || b.kind == remainder:
			return (pWider || b.kind != remainder) == (qWider || a.kind != remainder)
		case a.kind == wildcard && b.kind == literal:
			pWider = true
		case a.kind == literal && b.kind == wildcard:
			qWider = true
		case a.kind != b.kind || a.kind == literal && a.text != b.text:
			return false
		}
	}
	return len(p.segments) == len(q.segments) && pWider == qWider
}
