package meter

import "time"

// A Record is the state of one counter, outside any edge or reconciler.
type Record struct {
	Counter CounterID
	// Expires is when the record is no longer needed.
	Expires Time
	Limit   Limit
	Use     Use
}

// durable reports whether forgetting the limit's use in a restart would matter for long.
func (l *Limit) durable() bool {
	return l.Kind.IsQuota() || l.Lockout > 0 || l.Per >= time.Hour
}

// Changed returns the counters charged since the last call, of quotas, lockouts and windows of an hour or more.
// An edge that is Alone must be asked regularly; one in a fleet must not be asked.
func (e *Edge) Changed() []Record {
	e.Flush()
	var records []Record
	seen := map[CounterID]bool{}
	for i := range e.table {
		s := &e.table[i]
		s.Lock()
		for j := range s.outbox {
			id := s.outbox[j].Counter
			if c := s.counters.get(id); c != nil && !seen[id] {
				seen[id] = true
				c.Lock()
				e.flushRunLocked(id, c)
				use := c.clone()
				c.Unlock()
				use.Open = 0 // requests in flight end with the process
				records = append(records, Record{Counter: id, Expires: use.end(c.limit), Limit: *c.limit, Use: use})
			}
		}
		s.outbox = s.outbox[:0]
		s.Unlock()
	}
	return records
}

// Restore sets counters to what [Edge.Changed] returned in an earlier run, or to what [Reconciler.Peek] returned.
func (e *Edge) Restore(now Time, records []Record) {
	limits := Limits{}
	for _, r := range records {
		r.Use.rebase(&r.Limit, now)
		s := e.table.shard(r.Counter)
		s.Lock()
		c := s.counterLocked(r.Counter, nil)
		c.Lock()
		c.reset(limits.Intern(r.Limit), r.Use)
		c.Unlock()
		s.Unlock()
	}
}
