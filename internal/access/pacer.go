package access

import (
	"hash/maphash"
	"time"

	"golang.org/x/time/rate"
)

// A pacer has a token bucket for any name, in fixed memory. Names that hash alike share one, and nobody can tell which
// will.
type pacer struct {
	seed    maphash.Seed
	buckets [1 << 13]*rate.Limiter
}

func newPacer(every time.Duration, burst int) *pacer {
	p := &pacer{seed: maphash.MakeSeed()}
	for i := range p.buckets {
		p.buckets[i] = rate.NewLimiter(rate.Every(every), burst)
	}
	return p
}

func (p *pacer) of(name string) *rate.Limiter {
	return p.buckets[maphash.String(p.seed, name)%uint64(len(p.buckets))]
}
