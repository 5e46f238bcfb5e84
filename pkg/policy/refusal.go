package policy

import (
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A Refusal is the form of a 429.
type Refusal struct {
	ContentType string
	// Header holds the extra headers, under canonical names.
	Header http.Header

	// The body is each hole with the JSON before it, then tail.
	holes []hole
	tail  []byte
}

// RefusalValues fill a refusal's placeholders.
type RefusalValues struct {
	Name             string
	Limit, Remaining int64
	// Window and RetryAfter are whole seconds, and Reset a Unix second.
	Window, RetryAfter, Reset int64
	Time                      time.Time
	RequestID                 string
}

// A hole is one placeholder. Those for text always lie inside a JSON string.
type hole struct {
	before []byte
	value  placeholder
}

type placeholder uint8

// The numbers come first.
const (
	holeLimit placeholder = iota
	holeRemaining
	holeWindow
	holeRetryAfter
	holeReset
	holeName
	holeResetTime
	holeTime
	holeRequestID
)

var placeholders = []string{"limit", "remaining", "window", "retry_after", "reset", "name", "reset_time", "time", "request_id"}

func (p placeholder) isNumber() bool { return p <= holeReset }

// AppendBody appends the JSON body to dst.
func (r *Refusal) AppendBody(dst []byte, v *RefusalValues) []byte {
	numbers := [...]int64{v.Limit, v.Remaining, v.Window, v.RetryAfter, v.Reset}
	for _, h := range r.holes {
		dst = append(dst, h.before...)
		switch h.value {
		case holeName:
			dst = appendEscaped(dst, v.Name)
		case holeRequestID:
			dst = appendEscaped(dst, v.RequestID)
		case holeResetTime:
			dst = time.Unix(v.Reset, 0).UTC().AppendFormat(dst, time.RFC3339)
		case holeTime:
			dst = v.Time.UTC().AppendFormat(dst, time.RFC3339)
		default:
			dst = strconv.AppendInt(dst, numbers[h.value], 10)
		}
	}
	return append(dst, r.tail...)
}

// appendEscaped appends the inside of a JSON string.
func appendEscaped(dst []byte, s string) []byte {
	start := len(dst)
	dst, _ = jsontext.AppendQuote(dst, s) // the error only reports invalid UTF-8, which it has replaced
	return append(dst[:start], dst[start+1:len(dst)-1]...)
}
