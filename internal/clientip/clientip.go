// Package clientip finds the address that a request came from.
package clientip

import (
	"net/netip"
	"slices"
	"strings"
)

// Parse reads an address with or without a port. It returns the zero Addr for anything else, such as a Unix socket.
// An IPv4-mapped address becomes IPv4, and a zone is dropped, so that one host has one spelling.
func Parse(s string) netip.Addr {
	addr, _ := netip.ParseAddr(Host(s))
	return addr.Unmap().WithZone("")
}

// Host returns the part of s that Parse reads: without a port or brackets.
func Host(s string) string {
	if !isDotted(s) {
		return undottedHost(s)
	}
	if i := strings.LastIndexByte(s, ':'); i >= 0 {
		return s[:i]
	}
	return s
}

func undottedHost(s string) string {
	if rest, bracketed := strings.CutPrefix(s, "["); bracketed {
		s, _, _ = strings.Cut(rest, "]")
	} else if strings.Count(s, ":") == 1 {
		s, _, _ = strings.Cut(s, ":")
	}
	return s
}

// isDotted spares an IPv4 address the search for a second colon. No IPv6 address starts like one.
func isDotted(s string) bool {
	return len(s) > 3 && s[0] != ':' && s[0] != '[' && (s[1] == '.' || s[2] == '.' || s[3] == '.')
}

// Resolve returns the client behind peer. Each proxy appends to X-Forwarded-For, so it is read from the right, and only
// while the hop that wrote the entry is trusted. An entry that is no address leaves the client at the hop that wrote it.
func Resolve(peer netip.Addr, forwardedFor []string, trusted func(netip.Addr) bool) netip.Addr {
	for _, line := range slices.Backward(forwardedFor) {
		for line != "" {
			if !trusted(peer) {
				return peer
			}
			comma := strings.LastIndexByte(line, ',')
			entry := strings.TrimSpace(line[comma+1:])
			line = line[:max(comma, 0)]
			if entry == "" {
				continue
			}
			hop := Parse(entry)
			if !hop.IsValid() {
				return peer
			}
			peer = hop
		}
	}
	return peer
}

// Subject returns what `by: ip` counts: an IPv4 address, or an IPv6 /64. The two kinds never collide.
func Subject(addr netip.Addr) [16]byte {
	subject := addr.As16()
	if addr.Is6() && !addr.Is4In6() {
		clear(subject[8:])
	}
	return subject
}
