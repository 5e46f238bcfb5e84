package showcase

import (
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
)

// An endpoint is a route of the policy, with its share of the traffic and how long it usually takes.
type endpoint struct {
	route string
	share float64
	takes time.Duration
}

var endpoints = []endpoint{
	{"GET /v1/search", 0.40, 45 * time.Millisecond},
	{"GET /v1/documents/{id}", 0.27, 12 * time.Millisecond},
	{"GET /v1/suggest", 0.16, 8 * time.Millisecond},
	{"POST /v1/documents", 0.10, 60 * time.Millisecond},
	{"POST /v1/embeddings", 0.06, 140 * time.Millisecond},
	{"POST /v1/exports", 0.01, 600 * time.Millisecond},
}

// answer makes up the upstream's status and delay.
func (e endpoint) answer(random *rand.Rand) (status int, takes time.Duration) {
	takes = time.Duration(float64(e.takes) * math.Exp(random.NormFloat64()*0.4))
	switch p := random.Float64(); {
	case p < 0.003:
		return http.StatusInternalServerError, takes
	case p < 0.02:
		return http.StatusNotFound, takes
	}
	return http.StatusOK, takes
}

// A call is one request that a customer sends.
type call struct {
	at time.Time
	*customer
	key accounts.IssuedKey
	endpoint
}

// pace is how many requests a customer sends in a minute at t, bursts aside: most in its afternoon, fewer at weekends,
// and more with each week.
func (s *Showcase) pace(c *customer, t time.Time) float64 {
	local := t.In(c.location)
	hour := float64(local.Hour()) + float64(local.Minute())/60
	pace := s.scale * c.daily / (24 * 60) * (1 + 0.75*math.Cos((hour-15)/24*2*math.Pi))
	if day := local.Weekday(); day == time.Saturday || day == time.Sunday {
		pace *= 0.68
	}
	return pace * math.Exp(min(t.Sub(s.opened), 0).Hours()/24/150)
}

// expectedCU is about what a customer has used since a time.
func (s *Showcase) expectedCU(c *customer, since time.Time) float64 {
	rules := s.registry.Policy()
	var each, requests float64
	for _, route := range rules.Routes {
		i := slices.IndexFunc(endpoints, func(e endpoint) bool { return e.route == route.Pattern })
		each += endpoints[i].share * float64(route.CU)
	}
	burst := min(float64(c.burst), float64(rules.Plans[c.plan].Limit("minute").Rule.Max))
	for t := since; t.Before(s.opened); t = t.Add(time.Hour) {
		requests += 60*s.pace(c, t) + s.scale*c.bursts/24*burst
	}
	return requests * each
}

// minute returns every customer's calls in the minute from start, in order of time.
func (s *Showcase) minute(start time.Time, random *rand.Rand) (calls []call) {
	for _, c := range s.customers {
		pace := s.pace(c, start)
		if random.Float64() < s.scale*c.bursts/(24*60) {
			pace += float64(c.burst)
		}
		for at := random.ExpFloat64() / pace; at < 1; at += random.ExpFloat64() / pace {
			calls = append(calls, c.call(start.Add(time.Duration(at*float64(time.Minute))), random))
		}
	}
	slices.SortFunc(calls, func(a, b call) int { return a.at.Compare(b.at) })
	return calls
}

func (c *customer) call(at time.Time, random *rand.Rand) call {
	i := 0
	for p := random.Float64(); i < len(endpoints)-1 && p > endpoints[i].share; i++ {
		p -= endpoints[i].share
	}
	return call{at, c, c.keys[random.IntN(4)/3], endpoints[i]}
}
