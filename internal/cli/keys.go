package cli

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api/ingestapi"
)

type keysCommand struct {
	Create keysCreate `cmd:"" help:"Create a key and print its secret, once."`
	List   keysList   `cmd:"" help:"List keys."`
	Rotate keysRotate `cmd:"" help:"Replace a key by one that shares its limits."`
	Revoke keysRevoke `cmd:"" help:"Revoke a key for good."`
	Import keysImport `cmd:"" help:"Add existing keys from a CSV file."`
}

// issuing is what the commands that make a key share.
type issuing struct {
	Secret string `help:"Use this secret in place of a generated one. - reads it from standard input."`
	Quiet  bool   `short:"q" help:"Print only the secret."`
	output
	client
}

// issue posts the body that request makes for the chosen secret.
func (i *issuing) issue(c *console, path string, request func(secret string) any) error {
	secret := i.Secret
	if secret == "-" {
		text, err := io.ReadAll(io.LimitReader(c.in, 2*accounts.MaxSecretLength))
		if err != nil {
			return err
		}
		if secret = strings.TrimSpace(string(text)); secret == "" {
			return errors.New("standard input holds no secret")
		}
	}
	var key ingestapi.IssuedKey
	if err := i.call(http.MethodPost, path, nil, request(secret), &key); err != nil {
		return err
	}
	if i.Quiet {
		c.sayf("%s", key.Secret)
		return nil
	}
	err := i.print(c, key, [][]string{{"id", "account", "secret"}, {key.ID, key.Account, key.Secret}})
	if secret == "" && i.Format == "table" {
		c.notef("Weir keeps only a hash of the secret, and cannot show it again.")
	}
	return err
}

type keysCreate struct {
	Account string `arg:"" help:"The account's id."`
	issuing
}

func (k *keysCreate) Run(c *console) error {
	return k.issue(c, "/v1/keys", func(secret string) any { return ingestapi.NewKey{Account: k.Account, Secret: secret} })
}

type keysRotate struct {
	ID    string        `arg:"" name:"key-id" help:"The key's id, as in weir keys list."`
	Grace time.Duration `placeholder:"DURATION" help:"How long the old key keeps working, such as 24h (default: not at all)."`
	issuing
}

func (k *keysRotate) Run(c *console) error {
	return k.issue(c, "/v1/keys/"+url.PathEscape(k.ID)+"/rotate", func(secret string) any {
		return ingestapi.Rotation{Secret: secret, Grace: k.Grace.String()}
	})
}

type keysRevoke struct {
	ID string `arg:"" name:"key-id" help:"The key's id, as in weir keys list."`
	client
}

func (k *keysRevoke) Run(c *console) error {
	if err := k.call(http.MethodDelete, "/v1/keys/"+url.PathEscape(k.ID), nil, nil, nil); err != nil {
		return err
	}
	c.sayf("%s is revoked.", k.ID)
	return nil
}

type keysList struct {
	Account string `arg:"" optional:"" help:"Only this account's keys."`
	output
	client
}

func (k *keysList) Run(c *console) error {
	all, err := listAll(&k.client, "/v1/keys", params("account", k.Account), func(p ingestapi.KeyPage) ([]ingestapi.Key, string) { return p.Keys, p.Next })
	if err != nil {
		return err
	}
	slices.SortStableFunc(all, func(a, b ingestapi.Key) int {
		return cmp.Or(strings.Compare(a.Account, b.Account), a.Created.Compare(b.Created))
	})
	rows := [][]string{{"id", "account", "status", "created", "ends"}}
	for _, key := range all {
		rows = append(rows, []string{key.ID, key.Account, key.Status, stamp(key.Created), stamp(key.Ends)})
	}
	return k.print(c, ingestapi.KeyPage{Keys: all}, rows)
}
