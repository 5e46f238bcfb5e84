package policy

// A StatusSet is a set of HTTP statuses from 100 to 599. The zero value is empty.
type StatusSet struct {
	bits [10]uint64
}

// Has reports whether status is in the set.
func (s *StatusSet) Has(status int) bool {
	word := uint(status) / 64
	return word < uint(len(s.bits)) && s.bits[word]&(1<<(uint(status)%64)) != 0
}

func (s *StatusSet) add(first, last int) {
	for status := first; status <= last; status++ {
		s.bits[status/64] |= 1 << (status % 64)
	}
}
