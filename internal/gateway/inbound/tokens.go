package inbound

import (
	"net/http"
	"slices"
	"strings"
)

// RemoveTokens takes the tokens that match out of a comma-separated header.
func RemoveTokens(h http.Header, name string, lines []string, matches func(string) bool) {
	if len(lines) == 1 && (lines[0] == "keep-alive" || lines[0] == "close") {
		return
	}
	tokens := strings.FieldsFunc(strings.Join(lines, ","), func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
	switch kept := slices.DeleteFunc(tokens, matches); len(kept) {
	case 0:
		delete(h, name)
	case len(tokens):
	default:
		h[name] = []string{strings.Join(kept, ", ")}
	}
}
