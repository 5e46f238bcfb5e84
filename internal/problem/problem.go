// Package problem writes the RFC 9457 errors of the request path.
package problem

import (
	"encoding/json"
	"net/http"
	"strconv"
)

// ContentType is the media type of a problem.
const ContentType = "application/problem+json"

// A Problem is an error response, encoded once so that a flood of them is cheap.
type Problem struct {
	Status int
	Detail string
	Body   []byte
}

// BrokenBody is the answer to a request whose body was cut short or badly framed.
var BrokenBody = New(http.StatusBadRequest, "The request's body could not be read to its end.")

// SlowBody is the answer to a request whose body stopped coming.
var SlowBody = New(http.StatusRequestTimeout, "The body did not arrive in time.")

// New encodes a problem. The detail reaches the client, so it must hold no secret.
func New(status int, detail string) *Problem {
	body, _ := json.Marshal(struct { // strings and numbers always encode
		Type   string `json:"type"`
		Title  string `json:"title"`
		Status int    `json:"status"`
		Detail string `json:"detail"`
	}{"about:blank", http.StatusText(status), status, detail})
	return &Problem{Status: status, Detail: detail, Body: append(body, '\n')}
}

// Advise adds the header that tells a client what to do about the problem's status, if there is one.
func (p *Problem) Advise(h http.Header) {
	switch p.Status {
	case http.StatusUnauthorized:
		h.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		h.Set("Retry-After", "1")
	}
}

// Write sends the problem as the whole response.
func (p *Problem) Write(w http.ResponseWriter) { Send(w, p.Status, ContentType, p.Body) }

// Send writes a whole response that Weir itself has made.
func Send(w http.ResponseWriter, status int, contentType string, body []byte) {
	h := w.Header()
	values := []string{contentType, strconv.Itoa(len(body))}
	h["Content-Type"], h["Content-Length"] = values[:1:1], values[1:]
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has gone needs no answer
}
