package queryapi

import (
	"encoding/base64"
	"errors"
	"net/url"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/ledger"
)

// A cursor is the next of a page of usage. It names the page's last row, so rows that come or go before that shift
// nothing. It holds the range too, whose default moves when a period ends.
type cursor struct {
	from, to time.Time
	last     ledger.Row
}

func cursorAt(q ledger.Query, last ledger.Row) string {
	fields := url.Values{}
	for name, t := range map[string]time.Time{"from": q.From, "to": q.To, "start": last.Start} {
		fields.Set(name, t.UTC().Format(time.RFC3339Nano))
	}
	for _, dimension := range q.GroupBy {
		fields.Add("group", last.Group[dimension])
	}
	return base64.RawURLEncoding.EncodeToString([]byte(fields.Encode()))
}

func parseCursor(text string, groupBy []string) (c cursor, err error) {
	plain, err := base64.RawURLEncoding.DecodeString(text)
	fields, malformed := url.ParseQuery(string(plain))
	for name, t := range map[string]*time.Time{"from": &c.from, "to": &c.to, "start": &c.last.Start} {
		err = errors.Join(err, t.UnmarshalText([]byte(fields.Get(name))))
	}
	if err != nil || malformed != nil || len(fields["group"]) != len(groupBy) {
		return c, huma.Error422UnprocessableEntity("after is not the next of an earlier page of this query")
	}
	c.last.Group = map[string]string{}
	for i, dimension := range groupBy {
		c.last.Group[dimension] = fields["group"][i]
	}
	return c, nil
}
