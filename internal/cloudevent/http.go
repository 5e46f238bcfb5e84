package cloudevent

import (
	"errors"
	"net/url"
	"strings"
)

// The media types of the structured and batch modes.
const (
	StructuredType = "application/cloudevents+json"
	BatchType      = "application/cloudevents-batch+json"
)

// ErrFormat says that a request's events are in a format other than JSON.
var ErrFormat = errors.New("events must be JSON: send " + StructuredType + ", " + BatchType + ", or ce- headers with a JSON body")

// ReadHTTP reads a request in the structured, batch or binary mode. A body that is called plain JSON, and has no ce-
// headers, is read as one of the first two.
func ReadHTTP(header func(name string) string, body []byte) ([]Event, error) {
	media, _, _ := strings.Cut(strings.ToLower(header("Content-Type")), ";")
	media = strings.TrimSpace(media)
	if strings.HasPrefix(media, "application/cloudevents") {
		if media != StructuredType && media != BatchType {
			return nil, ErrFormat
		}
		return ReadJSON(body)
	}
	if header("Ce-Specversion") == "" && header("Ce-Id") == "" {
		return ReadJSON(body)
	}

	var a attributes
	for _, name := range []string{"specversion", "id", "source", "type", "subject", "time"} {
		value := header("Ce-" + name)
		// The binding has headers percent-encoded. Some clients, the Go SDK among them, send a % as it is.
		if decoded, err := url.PathUnescape(value); err == nil {
			value = decoded
		}
		*a.named(name) = value
	}
	fields, err := readData(body)
	if err != nil {
		return nil, &Error{ID: a.id, Cause: err}
	}
	e, err := a.event(fields)
	if err != nil {
		return nil, &Error{ID: a.id, Cause: err}
	}
	return []Event{e}, nil
}
