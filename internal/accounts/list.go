package accounts

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"
)

// ListAccounts returns up to limit accounts whose ids follow after, in order, and whether more remain.
func (r *Registry) ListAccounts(ctx context.Context, after string, limit int) (accounts []*Account, more bool, err error) {
	s, err := r.current(ctx)
	if err != nil {
		return nil, false, err
	}
	p := page[*Account]{limit: limit, compare: byID}
	for a := range s.allAccounts() {
		if a.ID > after {
			p.offer(a)
		}
	}
	p.trim()
	return p.items, p.more, nil
}

// ListKeys is like ListAccounts, for one account's keys or, if account is empty, for all. It includes revoked keys.
func (r *Registry) ListKeys(ctx context.Context, account, after string, limit int) (keys []Key, more bool, err error) {
	s, err := r.current(ctx)
	if err != nil {
		return nil, false, err
	}
	if _, err := s.registered(account); account != "" && err != nil {
		return nil, false, err
	}
	var from keyID
	if after != "" && from.UnmarshalText([]byte(after)) != nil {
		return nil, false, refuse(ErrInvalid, "after is not a key's id")
	}
	p := page[keyID]{limit: limit, compare: func(a, b keyID) int { return bytes.Compare(a[:], b[:]) }}
	for id := range s.keysOf(account) {
		if p.compare(id, from) > 0 {
			p.offer(id)
		}
	}
	p.trim()
	for _, id := range p.items {
		e, _ := s.key(id)
		keys = append(keys, e.key(id))
	}
	return keys, p.more, nil
}

// Accounts returns every account in the mirror's memory, in order of id.
func (m *Mirror) Accounts() []*Account {
	s := m.state.Load()
	if s == nil {
		return nil
	}
	return slices.SortedFunc(s.allAccounts(), byID)
}

func byID(a, b *Account) int { return strings.Compare(a.ID, b.ID) }

// ActiveKeys returns, by account, the newest active key of each subject, in order of id. An account that is not empty
// leaves out the others.
func (m *Mirror) ActiveKeys(account string, now time.Time) map[string][]Key {
	s := m.state.Load()
	if s == nil {
		return nil
	}
	newest := map[keyID]Key{}
	for id, e := range s.keysOf(account) {
		if key := e.key(id); key.Active(now) && key.Created.After(newest[e.subject].Created) {
			newest[e.subject] = key
		}
	}
	keys := map[string][]Key{}
	for _, key := range newest {
		keys[key.Account] = append(keys[key.Account], key)
	}
	for _, some := range keys {
		slices.SortFunc(some, func(a, b Key) int { return strings.Compare(a.ID, b.ID) })
	}
	return keys
}

// A page keeps the least items offered to it, in memory bounded by its limit, which must be positive.
type page[T any] struct {
	limit   int
	compare func(T, T) int
	items   []T
	more    bool
}

func (p *page[T]) offer(item T) {
	if p.more && p.compare(item, p.items[p.limit-1]) > 0 {
		return
	}
	if p.items = append(p.items, item); len(p.items) >= 2*p.limit {
		p.trim()
	}
}

func (p *page[T]) trim() {
	slices.SortFunc(p.items, p.compare)
	if len(p.items) > p.limit {
		p.items, p.more = p.items[:p.limit], true
	}
}
