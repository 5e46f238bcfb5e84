package ledger

import (
	"context"
	"math/bits"
)

const (
	// A block is a cache line. At blockDigests each, about one new digest in 50,000 passes for a stored one.
	blockDigests = 16
	// The bounds of a sieve are 1 MiB and 512 MiB. The largest goes on filling, and lets more through.
	leastBlocks, mostBlocks = 1 << 14, 1 << 23
	// sieveFrom is the size of round that is worth loading a sieve for. Smaller ones look up every digest.
	sieveFrom = 100
)

// A sieve is a Bloom filter of digests, which spares a round the look-up of nearly all its new events. Each look-up reads
// a granule of every part of the index, so a few thousand would read all of it.
//
// It holds the digest of every event that was kept from an earlier stream, or from this one before the message next.
// So an event of that message whose digest it lacks comes first, whatever other Intakes have stored since.
type sieve struct {
	blocks     [][8]uint64
	digests    int
	boot, next uint64
}

// loadSieve reads every stored digest. The ledger must have all the messages before next.
func (l *Ledger) loadSieve(ctx context.Context, boot, next uint64) (*sieve, error) {
	var stored, head uint64
	if err := l.conn.QueryRow(ctx, "SELECT count() FROM outside_rows").Scan(&stored); err != nil {
		return nil, err
	}
	// With room for as many again, all loads together read each digest about twice.
	s := &sieve{blocks: make([][8]uint64, min(max(2*stored/blockDigests, leastBlocks), mostBlocks)), boot: boot, next: next}
	// They come in order, and so fill the blocks in order. That is several times quicker than at random.
	err := l.each(ctx, render("all digests", nil), nil, []any{&head}, func() error { s.add(head); return nil })
	if err != nil {
		return nil, err
	}
	return s, nil
}

// serves reports whether a sieve, which may be nil, can sift the messages from seq on.
func (s *sieve) serves(boot, seq uint64) bool {
	return s != nil && s.boot == boot && seq <= s.next && (s.digests <= len(s.blocks)*blockDigests || len(s.blocks) == mostBlocks)
}

// sift adds the digests of the messages up to last, and returns those that it may have had. A nil sieve returns all.
func (s *sieve) sift(heads []uint64, last uint64) (suspects []uint64) {
	if s == nil {
		return heads
	}
	for _, head := range heads {
		if !s.add(head) {
			suspects = append(suspects, head)
		}
	}
	s.next = max(s.next, last+1)
	return suspects
}

// add sets one bit in each word of a digest's block, and reports whether any was clear.
func (s *sieve) add(head uint64) (isNew bool) {
	at, _ := bits.Mul64(head, uint64(len(s.blocks)))
	block, missing := &s.blocks[at], uint64(0)
	for i := range block {
		bit := uint64(1) << (head >> (6 * i) & 63)
		missing |= bit &^ block[i]
		block[i] |= bit
	}
	if missing != 0 {
		s.digests++
	}
	return missing != 0
}
