package accounts

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"
)

const (
	// changeFormat is the latest. Only a change with LinkEnds is stored in it: all others keep to format 1.
	changeFormat = 2
	// maxChangeSize leaves room for headers in NATS's default payload of 1 MiB.
	maxChangeSize = 1<<20 - 4096
)

// A change is one stored value. It applies whole or not at all, in the order of its fields.
type change struct {
	Format int       `json:"v"`
	At     time.Time `json:"at"`
	// Secret is the fleet's hashing secret. Only the first change has it.
	Secret []byte `json:"secret,omitempty"`
	Policy []byte `json:"policy,omitempty"`
	// Demo marks the policy and the key of this change as the demo's.
	Demo     bool            `json:"demo,omitempty"`
	Accounts []accountChange `json:"accounts,omitempty"`
	Keys     []keyAdded      `json:"keys,omitempty"`
	Ends     []keyEnded      `json:"ends,omitempty"`
	TopUps   []topUpAdded    `json:"top_ups,omitempty"`
	// LinkEnds names the accounts whose links end.
	LinkEnds []string `json:"link_ends,omitempty"`
}

type accountChange struct {
	ID string `json:"id"`
	Terms
}

type keyAdded struct {
	ID      keyID  `json:"id"`
	Proof   []byte `json:"proof"`
	Account string `json:"account"`
	// Subject is zero for a key that is its own subject.
	Subject keyID `json:"subject,omitzero"`
}

func added(d digest, account string) keyAdded {
	return keyAdded{ID: d.id, Proof: d.proof[:], Account: account}
}

// keyEnded revokes a key, or with Expires, starts its grace period.
type keyEnded struct {
	ID      keyID     `json:"id"`
	Expires time.Time `json:"expires,omitzero"`
}

func (c *change) empty() bool {
	return len(c.Secret)+len(c.Policy)+len(c.Accounts)+len(c.Keys)+len(c.Ends)+len(c.TopUps)+len(c.LinkEnds) == 0
}

// changeName returns the key-value key of the nth change, from 1.
func changeName(n uint64) string { return "change." + strconv.FormatUint(n, 10) }

func decodeChange(value []byte) (*change, error) {
	var c change
	err := json.Unmarshal(value, &c)
	if c.Format < 1 || c.Format > changeFormat {
		return nil, fmt.Errorf("its format is %d and this version of Weir reads 1 to %d", c.Format, changeFormat)
	}
	return &c, err
}
