package policy

import (
	"slices"
	"strings"
)

// A pattern is a ServeMux pattern, taken apart.
type pattern struct {
	method, host string
	segments     []segment
}

type segmentKind uint8

const (
	literal   segmentKind = iota
	wildcard              // {name}
	remainder             // {name...}, or a trailing slash, which has no name
	slash                 // {$}
)

// A segment's text is a literal, in the form of a reading, or a wildcard's name.
type segment struct {
	kind segmentKind
	text string
}

// splitPattern takes apart a pattern that ServeMux has accepted.
func splitPattern(s string) pattern {
	var p pattern
	if i := strings.IndexAny(s, " \t"); i >= 0 {
		p.method, s = s[:i], strings.TrimLeft(s[i:], " \t")
	}
	p.host, s, _ = strings.Cut(s, "/")
	for part := range strings.SplitSeq(s, "/") {
		name := strings.Trim(part, "{.}")
		switch {
		case part == "{$}":
			p.segments = append(p.segments, segment{kind: slash})
		case part == "" || strings.HasSuffix(part, "...}") && part[0] == '{':
			p.segments = append(p.segments, segment{remainder, name})
		case part[0] == '{':
			p.segments = append(p.segments, segment{wildcard, name})
		default:
			p.segments = append(p.segments, segment{literal, decodeSegment(part)})
		}
	}
	return p
}

// index returns the place of a wildcard, or -1.
func (p *pattern) index(name string) int {
	return slices.IndexFunc(p.segments, func(s segment) bool {
		return (s.kind == wildcard || s.kind == remainder) && s.text == name
	})
}

// value returns what a wildcard matches in path, which fits the pattern but perhaps for case and a trailing slash.
func (p *pattern) value(path, name string) (string, bool) {
	i := p.index(name)
	if i < 0 {
		return "", false
	}
	for range i + 1 {
		_, path, _ = strings.Cut(path, "/")
	}
	if p.segments[i].kind == wildcard {
		path, _, _ = strings.Cut(path, "/")
	}
	return path, true
}

// sameCase reports whether path, which fits the pattern, spells its literals exactly.
func (p *pattern) sameCase(path string) bool {
	for _, s := range p.segments {
		if path == "" {
			break
		}
		var part string
		if part, path = nextSegment(path); s.kind == literal && part != s.text {
			return false
		}
	}
	return true
}

// nextSegment splits "/a/b" into "a" and "/b".
func nextSegment(path string) (part, rest string) {
	for i := 1; i < len(path); i++ {
		if path[i] == '/' {
			return path[1:i], path[i:]
		}
	}
	return path[1:], ""
}
