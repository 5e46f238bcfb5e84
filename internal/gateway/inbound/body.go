package inbound

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/weirmeter/weir/internal/payload"
	"github.com/weirmeter/weir/internal/problem"
)

const (
	// bodyWait bounds the read of a body that a decision needs, in a server with no ReadTimeout.
	bodyWait = 30 * time.Second
	// trustedLength is the most memory that a Content-Length gets before the bytes arrive.
	trustedLength = 64 << 10
)

var (
	bodyTooLarge = problem.New(http.StatusRequestEntityTooLarge, fmt.Sprintf("The body is longer than %d bytes.", payload.MaxBytes))
	bodyEncoded  = problem.New(http.StatusUnsupportedMediaType, "The body must be sent with no Content-Encoding.")
	bodyNotJSON  = problem.New(http.StatusUnsupportedMediaType, "The body must be sent as application/json, in UTF-8.")
)

// ReadBody reads the whole body, and leaves the same bytes in r for the handler.
func ReadBody(w http.ResponseWriter, r *http.Request) ([]byte, *problem.Problem) {
	if r.Body == nil || r.Body == http.NoBody {
		return nil, nil
	}
	if r.ContentLength > payload.MaxBytes {
		return nil, bodyTooLarge
	}
	server, _ := r.Context().Value(http.ServerContextKey).(*http.Server)
	control := http.NewResponseController(w)
	timed := server != nil && server.ReadTimeout <= 0 && control.SetReadDeadline(time.Now().Add(bodyWait)) == nil

	body := new(replayedBody)
	body.Grow(int(min(max(r.ContentLength, 0), trustedLength)) + bytes.MinRead)
	n, err := body.ReadFrom(io.LimitReader(r.Body, payload.MaxBytes+1))
	_, overOuterLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case n > payload.MaxBytes:
		return nil, bodyTooLarge
	case overOuterLimit:
		return nil, problem.New(http.StatusRequestEntityTooLarge, "The body is longer than this server allows.")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, problem.SlowBody
	case err != nil:
		return nil, problem.BrokenBody
	}
	if timed {
		_ = control.SetReadDeadline(time.Time{}) // it worked a moment ago
	}
	r.Body = body
	return body.Bytes(), nil
}

// InMemory reports whether ReadBody has read r's body, so that reading it again does not wait for the client.
func InMemory(r *http.Request) bool {
	_, replayed := r.Body.(*replayedBody)
	return replayed
}

type replayedBody struct{ bytes.Buffer }

func (*replayedBody) Close() error { return nil }

// CheckFormat refuses a body whose headers tell the upstream to read it as something other than plain JSON.
func CheckFormat(h http.Header, body []byte) *problem.Problem {
	if len(body) == 0 {
		return nil
	}
	for _, encoding := range h["Content-Encoding"] {
		if encoding != "" && !strings.EqualFold(encoding, "identity") {
			return bodyEncoded
		}
	}
	for _, line := range h["Content-Type"] {
		if line == "application/json" || line == "" {
			continue
		}
		media, parameters, err := mime.ParseMediaType(line)
		charset := strings.ToLower(parameters["charset"])
		// curl -d calls JSON a form. That is harmless until a form's reader could find a value in it.
		isForm := media == "application/x-www-form-urlencoded" && bytes.IndexByte(body, '=') >= 0
		if err != nil || isForm || strings.HasPrefix(media, "multipart/") || charset != "" && charset != "utf-8" && charset != "utf8" {
			return bodyNotJSON
		}
	}
	return nil
}
