package meter

// InUse reports whether the edge has a counter with use that has not expired. It never creates one.
func (e *Edge) InUse(now Time, id CounterID) bool {
	s := e.table.shard(id)
	s.Lock()
	defer s.Unlock()
	c := s.counters.get(id)
	if c == nil {
		return false
	}
	c.Lock()
	defer c.Unlock()
	return c.end(c.limit) > now
}
