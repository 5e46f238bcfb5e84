package cli

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/weirmeter/weir/internal/api/customerapi"
)

type linkCommand struct {
	Account   string `arg:"" help:"The account whose usage, quotas and statements the link shows."`
	ExpiresIn string `default:"24h" placeholder:"DURATION" help:"How long it works, up to 2160h (default: ${default})."`
	PublicURL string `name:"public-url" placeholder:"URL" help:"Where customers reach the API's address (default: that address)."`
	Revoke    bool   `env:"-" help:"Make none, and end every link made so far to the account."`
	client
}

func (l *linkCommand) Validate() error {
	if u, err := url.Parse(l.PublicURL); l.PublicURL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || strings.ContainsAny(l.PublicURL, "?#")) {
		return errors.New("--public-url must be a URL such as https://usage.example.com")
	}
	return nil
}

func (l *linkCommand) Run(c *console) error {
	path := "/v1/accounts/" + url.PathEscape(l.Account) + "/links"
	if l.Revoke {
		return l.revoke(c, path)
	}
	base, _, err := l.locate()
	if err != nil {
		return err
	}
	var link customerapi.Link
	if err := l.call(http.MethodPost, path, nil, customerapi.NewLink{ExpiresIn: l.ExpiresIn}, &link); err != nil {
		return err
	}
	c.sayf("%s%s", strings.TrimSuffix(cmp.Or(l.PublicURL, base), "/"), link.Path)
	c.notef("Whoever holds it sees this account until %s.", stamp(link.Expires))
	if !link.Registered {
		c.notef("The account %q is not registered, so its page shows no limits.", link.Account)
	}
	return nil
}

func (l *linkCommand) revoke(c *console, path string) error {
	if err := l.call(http.MethodDelete, path, nil, nil, nil); err != nil {
		return err
	}
	c.sayf("The links made so far to %q are revoked.", l.Account)
	return nil
}
