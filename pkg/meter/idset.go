package meter

// An idSet is a set of counters that keeps the order in which they were added.
type idSet struct {
	order   []CounterID
	members map[CounterID]struct{}
}

func (s *idSet) add(id CounterID) {
	if s.members == nil {
		s.members = map[CounterID]struct{}{}
	}
	n := len(s.members)
	if s.members[id] = struct{}{}; len(s.members) > n {
		s.order = append(s.order, id)
	}
}

func (s *idSet) len() int { return len(s.order) }

// pop removes the oldest member.
func (s *idSet) pop() CounterID {
	id := s.order[0]
	s.order = s.order[1:]
	delete(s.members, id)
	return id
}
