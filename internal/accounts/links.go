package accounts

import "context"

// EndLinks raises an account's [Mirror.LinksEnded], which ends the links made so far. The account need not be registered.
func (r *Registry) EndLinks(ctx context.Context, account string) error {
	if err := CheckID(account); err != nil {
		return err
	}
	wanted := 0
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

// LinksEnded is how many times the account's links have been ended. A link carries the count at which it was made, so
// no clock decides which came first.
func (m *Mirror) LinksEnded(account string) int {
	if s := m.state.Load(); s != nil {
		return s.linksEndedOf(account)
	}
	return 0
}

func (s *state) linksEndedOf(account string) int {
	found, _ := s.linksEnded.Load(account)
	n, _ := found.(int)
	return n
}
