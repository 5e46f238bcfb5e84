package meter

import (
	"cmp"
	"slices"
)

// A Range is the batch numbers from First through Last.
type Range struct{ First, Last uint64 }

// Ranges is a set of batch numbers, in order. Batches mostly arrive in order, so it is mostly one Range.
type Ranges []Range

func (r Ranges) search(n uint64) (int, bool) {
	i, _ := slices.BinarySearchFunc(r, n, func(r Range, n uint64) int { return cmp.Compare(r.Last, n) })
	return i, i < len(r) && r[i].First <= n
}

func (r Ranges) contains(n uint64) bool {
	_, found := r.search(n)
	return found
}

func (r Ranges) highest() uint64 {
	if len(r) == 0 {
		return 0
	}
	return r[len(r)-1].Last
}

// add reports whether n is new to the set.
func (r *Ranges) add(n uint64) bool {
	s := *r
	i, found := s.search(n)
	joinsLeft, joinsRight := i > 0 && s[i-1].Last+1 == n, i < len(s) && s[i].First == n+1
	switch {
	case found:
	case joinsLeft && joinsRight:
		s[i-1].Last = s[i].Last
		*r = slices.Delete(s, i, i+1)
	case joinsLeft:
		s[i-1].Last = n
	case joinsRight:
		s[i].First = n
	default:
		*r = slices.Insert(s, i, Range{n, n})
	}
	return !found
}
