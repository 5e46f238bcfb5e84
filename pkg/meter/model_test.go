package meter_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirmeter/weir/pkg/meter"
)

// A model is a limit written in the plainest way: it remembers every admission.
type model struct {
	limit meter.Limit
	zone  *time.Location
	// late stretches a sliding window, to model capacity that frees late.
	late time.Duration
	log  []admission
}

type admission struct {
	at   meter.Time
	cost int64
}

func (m *model) free(now meter.Time) int64 {
	l := m.limit
	if l.Kind == meter.Bucket {
		return m.tokens(now)
	}
	free := l.Max
	for _, a := range m.log {
		then, today := a.at.Std().In(m.zone), now.Std().In(m.zone)
		sameMonth := then.Year() == today.Year() && then.Month() == today.Month()
		if l.Kind == meter.Sliding && now.Sub(a.at) < l.Per+m.late ||
			l.Kind == meter.Fixed && int64(a.at)/int64(l.Per) == int64(now)/int64(l.Per) ||
			l.Kind == meter.Day && sameMonth && then.Day() == today.Day() ||
			l.Kind == meter.Month && sameMonth {
			free -= a.cost
		}
	}
	return free
}

// tokens refills a bucket in exact fractions.
func (m *model) tokens(now meter.Time) int64 {
	full := big.NewRat(m.limit.Burst, 1)
	tokens, last := new(big.Rat).Set(full), meter.Time(0)
	for _, a := range append(m.log[:len(m.log):len(m.log)], admission{now, 0}) {
		earned := big.NewRat(int64(a.at-last), int64(m.limit.Per))
		if tokens.Add(tokens, earned.Mul(earned, big.NewRat(m.limit.Max, 1))); tokens.Cmp(full) > 0 {
			tokens.Set(full)
		}
		tokens.Sub(tokens, big.NewRat(a.cost, 1))
		last = a.at
	}
	return new(big.Int).Div(tokens.Num(), tokens.Denom()).Int64()
}

func TestEachWindowMatchesItsModel(t *testing.T) {
	zones := []string{"UTC", "America/Santiago", "America/Havana", "Asia/Kathmandu", "Australia/Lord_Howe"}
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		l := meter.Limit{Kind: meter.Kind(seed % 5), Max: 1 + rng.Int64N(100), Per: time.Duration(1e6 + rng.Int64N(6e10))}
		span, steps := l.Per, 200
		switch l.Kind {
		case meter.Bucket:
			l.Burst, steps = 1+rng.Int64N(100), 50
		case meter.Day:
			span, l.Per = 24*time.Hour, 0
		case meter.Month:
			span, l.Per = 30*24*time.Hour, 0
		}
		m := &model{limit: l, zone: zone(zones[rng.IntN(len(zones))])}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newStory(t)
			s.wait(time.Duration(rng.Int64N(int64(365 * 24 * time.Hour))))
			calendar := meter.NewCalendar(meter.Era{Zone: m.zone, AnchorDay: 1})
			for range steps {
				s.edge.Sweep(s.now)
				cost := 1 + rng.Int64N(1+(l.Capacity()-1)/3)
				claim := meter.Claim{Limit: &l, Counter: 1, Cost: cost, Calendar: calendar}
				verdict := meter.Refused
				if m.free(s.now) >= cost {
					verdict, m.log = meter.Admitted, append(m.log, admission{s.now, cost})
				}
				got := s.want(verdict, claim)[0]
				s.equal("remaining", got.Remaining, m.free(s.now))
				need := got.Remaining + 1
				if verdict == meter.Refused {
					need = cost
				}
				if m.free(got.Reset) < need || m.free(got.Reset-1) >= need {
					t.Fatalf("%v is not the first instant with %d free", got.Reset.Std(), need)
				}
				if rng.IntN(8) == 0 {
					s.now = got.Reset - meter.Time(rng.IntN(2))
				} else {
					s.wait(time.Duration(rng.Int64N(int64(span) / 5)))
				}
			}
		})
	}
}

func TestABusySlidingWindowIsNeverEarlyAndAtMostOnePercentLate(t *testing.T) {
	for seed := range uint64(5) {
		rng := rand.New(rand.NewPCG(seed, 0))
		l := meter.Limit{Max: 150 + rng.Int64N(300) + 600*int64(seed%2), Per: time.Duration(1e6 + rng.Int64N(6e10))}
		s, exact := newStory(t), &model{limit: l, zone: time.UTC}
		for range 2000 {
			late := *exact
			late.late = l.Per / 100
			claims := []meter.Claim{one(1, l)}
			if s.edge.Admit(s.now, claims).Verdict == meter.Admitted {
				if exact.log = append(exact.log, admission{s.now, 1}); exact.free(s.now) < 0 {
					t.Fatalf("seed %d: admitted too many", seed)
				}
			} else if late.free(s.now) > 0 {
				t.Fatalf("seed %d: refused with room", seed)
			}
			s.wait(time.Duration(rng.Int64N(int64(l.Per) / l.Max)))
		}
	}
}

// With debt there is no simple model, but two things must hold: a refusal's wait is exact, and the total is in bounds.
func TestDebtKeepsWaitsTrueAndTotalsBounded(t *testing.T) {
	for seed := range uint64(90) {
		rng := rand.New(rand.NewPCG(seed, 0))
		l := meter.Limit{Kind: meter.Kind(seed % 3), Max: 1 + rng.Int64N(50), Per: time.Second}
		s := newStory(t)
		start, total := s.now, int64(0)
		for range 200 {
			claims := []meter.Claim{costing(1+rng.Int64N(l.Max*int64(1+rng.IntN(2)*9)), 1, l)}
			if s.edge.Admit(s.now, claims).Verdict == meter.Refused {
				s.now = claims[0].Reset - 1
				s.denied(claims[0], 1)
				s.wait(1)
				s.want(meter.Admitted, claims...)
			}
			if windows := int64(s.now.Sub(start)/l.Per) + 2; total > windows*l.Max {
				t.Fatalf("seed %d: %d used in %d windows of %d", seed, total, windows, l.Max)
			}
			cost := claims[0].Cost + rng.Int64N(2)*rng.Int64N(3*l.Max)
			s.edge.Settle(s.now, &claims[0], cost)
			total += cost
			s.wait(time.Duration(rng.Int64N(int64(l.Per) / 4)))
		}
	}
}

// A dearest call as large as the limit keeps an edge off the short way, so the twin takes the long one.
func TestRunsChangeNoAnswer(t *testing.T) {
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 0))
		short := meter.Limit{Kind: []meter.Kind{meter.Sliding, meter.Fixed, meter.Day}[seed%3], Max: 3000 + rng.Int64N(9000), Per: time.Second}
		long := short
		long.Dearest = long.Max
		limits := []*meter.Limit{&short, &long}
		edges := []*meter.Edge{meter.NewEdge(meter.EdgeConfig{ID: 1}), meter.NewEdge(meter.EdgeConfig{ID: 2})}
		handles := []*meter.Handle{{}, nil}
		var reported, charges [2]int64
		now := at("2026-01-01T23:59:58Z")
		for step := range uint64(10_000) {
			cost, final, settles := rng.Int64N(4), rng.Int64N(4), rng.IntN(50) == 0
			var answers [2][4]int64
			for i, e := range edges {
				claims := []meter.Claim{{Limit: limits[i], Counter: 1, Handle: handles[i], Cost: cost}}
				d := e.Admit(now, claims)
				answers[i] = [4]int64{int64(d.Verdict), int64(d.At), claims[0].Remaining, int64(claims[0].Reset)}
				if settles {
					e.Settle(now, &claims[0], final)
				}
				if step%100 == 99 {
					e.Flush()
					e.Drain(step, func(batch []meter.Charge) {
						for _, c := range batch {
							reported[i], charges[i] = reported[i]+c.Amount, charges[i]+1
						}
					})
				}
			}
			if answers[0] != answers[1] {
				t.Fatalf("seed %d, step %d: %v by the short way, %v by the long", seed, step, answers[0], answers[1])
			}
			if now = now.Add(time.Duration(rng.Int64N(1e6))); step == 7999 {
				now = now.Add(48 * time.Hour)
				edges[0].Sweep(now)
			}
		}
		if reported[0] != reported[1] || charges[0] >= charges[1] {
			t.Errorf("seed %d: reported %v in %v charges", seed, reported, charges)
		}
	}
}
