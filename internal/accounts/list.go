package accounts

import (
	"bytes"
	"context"
	"slices"
	"strings"
)

// ListAccounts returns up to limit accounts whose ids follow after, in order, and whether more remain.
func (r *Registry) ListAccounts(ctx context.Context, after string, limit int) (accounts []*Account, more bool, err error) {
	s, err := r.current(ctx)
	if err != nil {
		return nil, false, err
	}
	p := page[*Account]{limit: limit, compare: func(a, b *Account) int { return strings.Compare(a.ID, b.ID) }}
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
	owner := s.slot(account)
	p := page[keyID]{limit: limit, compare: func(a, b keyID) int { return bytes.Compare(a[:], b[:]) }}
	for id, e := range s.allKeys() {
		if (owner == nil || e.account == owner) && p.compare(id, from) > 0 {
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
