package meter

import "slices"

const (
	// MaxCharges is the most that one call of [Edge.Drain] returns. So many take from 24 to 256 KiB in a batch.
	MaxCharges = 2048
	// maxUnconfirmed bounds the charges kept for replay while the reconciler is away.
	maxUnconfirmed = 1 << 16
)

// unconfirmed holds the charges that have left the shards but are in no budget yet. They are replayed over each budget
// that lacks them.
type unconfirmed struct {
	batches []chargeBatch // in order; those not yet drained come last and have no seq
	sealed  int           // how many batches have a seq
	kept    int           // the charges in those
	// floor is the latest batch that was let go. A budget from before it cannot be completed, so it is not used.
	floor uint64
	spare [][]Charge
}

type chargeBatch struct {
	seq     uint64
	charges []Charge
}

// Drain passes use the charges that the batch numbered seq must carry to the log. If there are none, it does not call
// use, and seq may be offered again. The slice is valid only during the call. If it holds MaxCharges, more may wait.
func (e *Edge) Drain(seq uint64, use func([]Charge)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	u := &e.unconfirmed
	for i := range e.table {
		s := &e.table[i]
		s.Lock()
		e.flushRunsLocked(s, &s.quotaRuns)
		u.collect(s.outbox)
		s.outbox = s.outbox[:0]
		s.Unlock()
	}
	if u.sealed == len(u.batches) {
		return
	}
	b := &u.batches[u.sealed]
	b.seq = seq
	u.sealed++
	u.kept += len(b.charges)
	use(b.charges)
	if u.kept > maxUnconfirmed {
		u.release(func(uint64) bool { return u.kept > maxUnconfirmed })
	}
	if u.sealed < len(u.batches) {
		e.cfg.Wake()
	}
}

func (u *unconfirmed) collect(charges []Charge) {
	for len(charges) > 0 {
		if n := len(u.batches); n == u.sealed || len(u.batches[n-1].charges) == MaxCharges {
			var b chargeBatch
			if n := len(u.spare); n > 0 {
				b.charges, u.spare = u.spare[n-1], u.spare[:n-1]
			}
			u.batches = append(u.batches, b)
		}
		b := &u.batches[len(u.batches)-1]
		n := min(len(charges), MaxCharges-len(b.charges))
		b.charges, charges = append(b.charges, charges[:n]...), charges[n:]
	}
}

// release lets go of the sealed batches that done picks, oldest first.
func (u *unconfirmed) release(done func(seq uint64) bool) {
	u.batches = slices.DeleteFunc(u.batches, func(b chargeBatch) bool {
		if b.seq == 0 || !done(b.seq) {
			return false
		}
		u.floor = max(u.floor, b.seq)
		u.sealed--
		u.kept -= len(b.charges)
		if len(u.spare) < maxUnconfirmed/MaxCharges {
			u.spare = append(u.spare, b.charges[:0])
		}
		return true
	})
}

// replay applies the charges to those budgets that they belong to.
func (u *unconfirmed) replay(budgets map[CounterID]*Budget) {
	for _, b := range u.batches {
		for i := range b.charges {
			if budget := budgets[b.charges[i].Counter]; budget != nil {
				budget.Use.apply(&b.charges[i])
			}
		}
	}
}
