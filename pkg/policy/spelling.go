package policy

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Weir cannot know how the upstream reads an odd path, so it works out every reading that a known kind of server
// makes. A reading is a decoded path in which escapedSlash stands for a slash that does not end a segment.
const escapedSlash = "\x00"

const (
	// maxOddPath and maxReadings bound the work that one path can cause.
	maxOddPath  = 8 << 10
	maxReadings = 32
)

// liberties are what servers do to a path before routing it, in the order that they do it. Any subset may apply.
var liberties = []func(string) string{
	decodeAgain,
	dropQuery,
	dropParams,
	func(path string) string { return strings.ReplaceAll(path, escapedSlash, "/") },
	func(path string) string { return strings.ReplaceAll(path, `\`, "/") },
	dropParams,
	func(path string) string { return mapSegments(path, strings.TrimSpace) },
	func(path string) string { return dropSegments(path, ".") },
	func(path string) string { return dropSegments(path, "") },
}

// suspect marks the bytes that some liberty acts on. Of those past ASCII, they are the ones that start a space.
var suspect = func() (set [256]bool) {
	for c := range byte(' ') {
		set[c] = true
	}
	for _, c := range []byte(" %?#;\\\xc2\xe1\xe2\xe3") {
		set[c] = true
	}
	return set
}()

// isPlain reports whether the path of u is sure to be its only reading.
func isPlain(u *url.URL) bool {
	path := u.Path
	if u.RawPath != "" || path == "" || path[0] != '/' {
		return false
	}
	for i := 1; i < len(path); i++ {
		if c := path[i]; suspect[c] || path[i-1] == '/' && (c == '/' || c == '.') {
			return false
		}
	}
	return true
}

// sentPath returns the path of u with the escapes that the client used.
func sentPath(u *url.URL) string {
	path := u.RawPath
	if decoded, err := url.PathUnescape(path); err != nil || decoded != u.Path {
		path = u.EscapedPath()
	}
	return "/" + strings.TrimPrefix(path, "/")
}

// readings returns the ways to read a sent path, from the literal to the most liberal.
func readings(sent string) ([]string, error) {
	if strings.Contains(sent, "%00") || strings.Contains(sent, "\x00") {
		return nil, errors.New("the path holds a NUL byte")
	}
	all := []string{mapSegments(sent, decodeSegment)}
	for _, liberty := range liberties {
		for _, path := range all {
			if path = liberty(path); !slices.Contains(all, path) {
				all = append(all, path)
			}
		}
		if len(all) > 1 && len(sent) > maxOddPath {
			return nil, fmt.Errorf("the path can be read in several ways, and is longer than %d bytes", maxOddPath)
		}
		if len(all) > maxReadings {
			return nil, errors.New("the path can be read in too many ways")
		}
	}
	// Where ".." leads depends on the order of every other step, and no client needs to send it.
	if slices.ContainsFunc(all, func(path string) bool { return strings.Contains(path+"/", "/../") }) {
		return nil, errors.New(`the path has a ".." segment`)
	}
	return all, nil
}

func decodeSegment(part string) string {
	decoded, err := url.PathUnescape(part)
	if err != nil {
		return part
	}
	return strings.ReplaceAll(decoded, "/", escapedSlash)
}

var percentEscape = regexp.MustCompile(`%[[:xdigit:]]{2}`)

func decodeAgain(path string) string {
	if !strings.Contains(path, "%") {
		return path
	}
	return percentEscape.ReplaceAllStringFunc(path, decodeSegment)
}

// keepNeedlessEscapes decodes only what a client has to escape, so that %61 stays apart from a.
func keepNeedlessEscapes(sent string) string {
	return percentEscape.ReplaceAllStringFunc(sent, func(escape string) string {
		if c := decodeSegment(escape); url.PathEscape(c) != c {
			return c
		}
		return escape
	})
}

func dropQuery(path string) string {
	if i := strings.IndexAny(path, "?#"); i >= 0 {
		return path[:i]
	}
	return path
}

func dropParams(path string) string {
	return mapSegments(path, func(part string) string {
		part, _, _ = strings.Cut(part, ";")
		return part
	})
}

// mapSegments allocates only if f changes something, which for most paths it does not.
func mapSegments(path string, f func(string) string) string {
	for part := range strings.SplitSeq(path, "/") {
		if f(part) == part {
			continue
		}
		parts := strings.Split(path, "/")
		for i, part := range parts {
			parts[i] = f(part)
		}
		return strings.Join(parts, "/")
	}
	return path
}

// dropSegments removes the segments equal to drop. One at the end leaves a trailing slash.
func dropSegments(path, drop string) string {
	for between := "/" + drop + "/"; strings.Contains(path, between); {
		path = strings.ReplaceAll(path, between, "/")
	}
	if strings.HasSuffix(path, "/"+drop) {
		return path[:len(path)-len(drop)]
	}
	return path
}
