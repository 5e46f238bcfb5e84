package accounts

import "context"

// EndLinks raises an account's [Mirror.LinksEnded], which ends the links made so far. The account need not be registered.
func (r *Registry) EndLinks(ctx context.Context, account string) error {
	if err := CheckID(account); err != nil {
		return err
	}
	var wanted int64
	_, err := r.commit(ctx, func(s *state, c *change) error {
		if wanted == 0 {
			wanted = s.linksEndedOf(account) + 1
		}
		if s.linksEndedOf(account) < wanted {
			c.LinkEnds = []string{account}
		}
		return nil
	})
	return err
}

// LinksEnded is a mark that rises each time the account's links are ended. A link carries the mark at which it was made,
// so no clock decides which came first. It rises at least to the time, since a count would repeat after a restore.
func (m *Mirror) LinksEnded(account string) int64 {
	if s := m.state.Load(); s != nil {
		return s.linksEndedOf(account)
	}
	return 0
}

func (s *state) linksEndedOf(account string) int64 {
	found, _ := s.linksEnded.Load(account)
	n, _ := found.(int64)
	return n
}
