package accounts

import (
	"context"
	"reflect"
)

// Imported counts the rows of an import.
type Imported struct{ Changed, Unchanged int }

// ImportAccounts applies patches as PutAccount does. It checks them all before it writes any, and a refusal is a
// [*RowError]. After an outage part may be stored; running it again completes it.
func (r *Registry) ImportAccounts(ctx context.Context, patches []Patch) (Imported, error) {
	return importRows(ctx, r, patches, (*state).planAccount, func(p Patch) string { return p.ID },
		"the account is on an earlier row too, with other values")
}

// ImportKeys is to CreateKey as ImportAccounts is to PutAccount. It generates no secret.
func (r *Registry) ImportKeys(ctx context.Context, keys []NewKey) (Imported, error) {
	return importRows(ctx, r, keys, (*state).planKey, func(k NewKey) string { return k.Secret },
		"the secret is on an earlier row too, for another account")
}

// importRows packs rows into as few changes as fit, since each change waits for a disk.
func importRows[Row any](ctx context.Context, r *Registry, rows []Row,
	plan func(*state, *change, Row) (size int, err error), identity func(Row) string, clash string,
) (Imported, error) {
	s, err := r.current(ctx)
	if err != nil {
		return Imported{}, err
	}
	var pending []int
	first := make(map[string]int, len(rows))
	for i, row := range rows {
		size, err := plan(s, new(change), row)
		if err != nil {
			return Imported{}, &RowError{i, err}
		}
		if j, repeated := first[identity(row)]; repeated {
			if !reflect.DeepEqual(row, rows[j]) {
				return Imported{}, &RowError{i, refuse(ErrConflict, "%s", clash)}
			}
			continue
		}
		if first[identity(row)] = i; size > 0 {
			pending = append(pending, i)
		}
	}

	result := Imported{len(pending), len(rows) - len(pending)}
	for len(pending) > 0 {
		var taken int
		_, err := r.commit(ctx, func(s *state, c *change) error {
			taken = 0
			for total := 0; taken < len(pending) && total < maxChangeSize/2; taken++ {
				size, err := plan(s, c, rows[pending[taken]])
				if err != nil {
					return &RowError{pending[taken], err}
				}
				total += size
			}
			return nil
		})
		if err != nil {
			return Imported{}, err
		}
		pending = pending[taken:]
	}
	return result, nil
}

// escaped bounds the size of text in JSON.
func escaped(text string) int { return 6 * len(text) }
