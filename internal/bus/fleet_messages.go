package bus

import "github.com/weirmeter/weir/pkg/meter"

// AppendCharges appends the charges of one batch.
func (c *Codec) AppendCharges(dst []byte, charges []meter.Charge) []byte {
	return encode(c, dst, &charges, (*Codec).charges)
}

// ReadCharges decodes the charges of one batch, reusing into.
func (c *Codec) ReadCharges(data []byte, into []meter.Charge) ([]meter.Charge, error) {
	err := decode(c, data, &into, (*Codec).charges)
	return into, err
}

func (c *Codec) charges(charges *[]meter.Charge) { list(c, charges, (*Codec).charge) }

func (c *Codec) charge(ch *meter.Charge) {
	hash(c, &ch.Counter)
	last := c.limit(&ch.Limit)
	c.time(&ch.At)
	signed(c, &ch.Amount)
	// Charges of one limit mostly share their expiry or, if it slides, the span to it.
	sameExpiry, sameSpan := ch.Expiry == last.expiry, ch.Expiry-ch.At == last.span
	opens, leased := ch.Open != 0, ch.Leased != 0
	c.flags(&ch.Whole, &sameExpiry, &sameSpan, &opens, &leased)
	switch {
	case sameExpiry:
		ch.Expiry = last.expiry
	case sameSpan:
		ch.Expiry = ch.At + last.span
	default:
		c.since(ch.At, &ch.Expiry)
	}
	last.expiry, last.span = ch.Expiry, ch.Expiry-ch.At
	if opens {
		signed(c, &ch.Open)
	}
	if leased {
		signed(c, &ch.Leased)
		c.since(ch.Expiry, &ch.Term)
	}
}

// AppendReport appends an edge's report.
func (c *Codec) AppendReport(dst []byte, r *meter.Report) []byte {
	return encode(c, dst, r, (*Codec).report)
}

// ReadReport decodes an edge's report.
func (c *Codec) ReadReport(data []byte) (*meter.Report, error) {
	r := new(meter.Report)
	return r, decode(c, data, r, (*Codec).report)
}

func (c *Codec) report(r *meter.Report) {
	hash(c, &r.Edge)
	unsigned(c, &r.Seq)
	unsigned(c, &r.Epoch)
	unsigned(c, &r.Whole)
	c.flags(&r.Gap, &r.Away, &r.Clear, &r.Gone)
	c.time(&r.At)
	c.since(r.At, &r.Heard)
	list(c, &r.Asks, func(c *Codec, a *meter.Ask) {
		hash(c, &a.Counter)
		c.limit(&a.Limit)
		c.time(&a.Term)
		c.amounts(&a.Taken, &a.Returned, &a.Need, &a.Want)
	})
}

// AppendUpdate appends an update, but for its recipient.
func (c *Codec) AppendUpdate(dst []byte, u *meter.Update) []byte {
	return encode(c, dst, u, (*Codec).update)
}

// ReadUpdate decodes an update.
func (c *Codec) ReadUpdate(data []byte) (*meter.Update, error) {
	u := new(meter.Update)
	return u, decode(c, data, u, (*Codec).update)
}

func (c *Codec) update(u *meter.Update) {
	unsigned(c, &u.Epoch)
	unsigned(c, &u.Seq)
	unsigned(c, &u.Prev)
	c.flags(&u.Loaded)
	c.amounts(&u.Rank, &u.Size)
	list(c, &u.Included, (*Codec).batchRange)
	list(c, &u.Budgets, func(c *Codec, b *meter.Budget) {
		hash(c, &b.Counter)
		c.limit(&b.Limit)
		c.use(&b.Use)
		signed(c, &b.Held)
		list(c, &b.Grants, func(c *Codec, g *meter.Grant) {
			c.since(b.Use.At, &g.Term)
			c.amounts(&g.Granted, &g.Taken, &g.Returned)
			c.flags(&g.Recall)
		})
	})
}

func (c *Codec) batchRange(r *meter.Range) {
	unsigned(c, &r.First)
	unsigned(c, &r.Last)
}

// An Entry is one message of the reconciler's journal.
type Entry struct {
	// Epoch is that of the reconciler that wrote it.
	Epoch uint64
	// Part says that State is a part of a snapshot, and First and Last say which. Otherwise State is a change to leases,
	// or empty for the entry with which a reconciler takes over.
	Part, First, Last bool
	// LogSeq is how much of the log a snapshot includes.
	LogSeq uint64
	State  meter.State
}

// AppendEntry appends a journal entry.
func (c *Codec) AppendEntry(dst []byte, e *Entry) []byte { return encode(c, dst, e, (*Codec).entry) }

// ReadEntry decodes a journal entry.
func (c *Codec) ReadEntry(data []byte) (*Entry, error) {
	e := new(Entry)
	return e, decode(c, data, e, (*Codec).entry)
}

func (c *Codec) entry(e *Entry) {
	s := &e.State
	unsigned(c, &e.Epoch)
	c.flags(&e.Part, &e.First, &e.Last, &s.HasRoster)
	unsigned(c, &e.LogSeq)
	list(c, &s.Roster, hash)
	list(c, &s.Boots, func(c *Codec, b *meter.Boot) {
		hash(c, &b.Edge)
		c.time(&b.Latest)
		list(c, &b.Batches, (*Codec).batchRange)
	})
	list(c, &s.Counters, func(c *Codec, r *meter.CounterRecord) {
		hash(c, &r.Counter)
		c.limit(&r.Limit)
		c.use(&r.Use)
		list(c, &r.Leases, func(c *Codec, l *meter.LeaseRecord) {
			hash(c, &l.Edge)
			c.since(r.Use.At, &l.Term)
			c.amounts(&l.Granted, &l.Taken, &l.Returned, &l.Spent, &l.Open)
		})
	})
}

// AppendRecord appends a counter of an edge that has no fleet, but for its id and expiry.
func (c *Codec) AppendRecord(dst []byte, r *meter.Record) []byte {
	return encode(c, dst, r, (*Codec).record)
}

// ReadRecord decodes the limit and use of a counter into r.
func (c *Codec) ReadRecord(data []byte, r *meter.Record) error {
	return decode(c, data, r, (*Codec).record)
}

func (c *Codec) record(r *meter.Record) {
	c.limitFields(&r.Limit)
	c.use(&r.Use)
}

// AppendPeek appends a request for counters, or the answer to one: the same records, filled in.
func (c *Codec) AppendPeek(dst []byte, records []meter.Record) []byte {
	return encode(c, dst, &records, (*Codec).peek)
}

// ReadPeek decodes what AppendPeek wrote.
func (c *Codec) ReadPeek(data []byte) (records []meter.Record, err error) {
	err = decode(c, data, &records, (*Codec).peek)
	return records, err
}

func (c *Codec) peek(records *[]meter.Record) {
	list(c, records, func(c *Codec, r *meter.Record) {
		hash(c, &r.Counter)
		c.record(r)
	})
}
