package main

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"github.com/sethvargo/go-limiter/memorystore"
	"golang.org/x/time/rate"

	"github.com/weirmeter/weir/internal/counterid"
	"github.com/weirmeter/weir/pkg/meter"
)

// A limiter goes from a key's text to a verdict, and reads the clock on the way. It serves one goroutine.
type limiter struct {
	name   string
	admits func(key string) bool
}

func weirLimiter(edge *meter.Edge) limiter {
	clock, hasher := meter.NewClock(time.Now), counterid.NewHasher([]byte(token))
	claims := []meter.Claim{{Limit: &meter.Limit{Max: roomy, Per: time.Minute}, Cost: 1}}
	return limiter{"Weir", func(key string) bool {
		claims[0].Counter = meter.CounterID(hasher.Text(key))
		return edge.Admit(clock.Now(), claims).Verdict == meter.Admitted
	}}
}

func goLimiter(r *run) limiter {
	store := must(memorystore.New(&memorystore.Config{Tokens: roomy, Interval: time.Minute}))
	r.atEnd(func() { ok(store.Close(context.Background())) })
	return limiter{"`go-limiter`", func(key string) bool {
		_, _, _, admitted, _ := store.Take(r.ctx, key)
		return admitted
	}}
}

func timeRate() limiter {
	var limiters sync.Map
	return limiter{"`x/time/rate`", func(key string) bool {
		l, found := limiters.Load(key)
		if !found {
			l, _ = limiters.LoadOrStore(key, rate.NewLimiter(roomy/60, roomy))
		}
		return l.(*rate.Limiter).Allow()
	}}
}

func redisRate(r *run) limiter {
	address := freeAddress()
	host, port, _ := net.SplitHostPort(address)
	r.start(address, nil, "redis-server", "--bind", host, "--port", port, "--save", "")
	client := redis.NewClient(&redis.Options{Addr: address})
	r.atEnd(func() { ok(client.Close()) })
	l := redis_rate.NewLimiter(client)
	return limiter{"`redis_rate`", func(key string) bool { return must(l.Allow(r.ctx, key, redis_rate.PerMinute(roomy))).Allowed > 0 }}
}

func decision(r *run) {
	remote := redisRate(r)
	for _, size := range []struct {
		name string
		n    int
	}{{"1 key", 1}, {"10,000 keys", 10_000}, {"1 million keys", 1_000_000}} {
		keys := make([]string, size.n)
		for i := range keys {
			keys[i] = secret(i)
		}
		worker := func(l limiter) func(int) {
			return func(i int) {
				if !l.admits(keys[i%len(keys)]) {
					panic(l.name + " refused")
				}
			}
		}
		limiters := []limiter{weirLimiter(meter.NewEdge(meter.EdgeConfig{Alone: true})), goLimiter(r), timeRate()}
		if size.n == keyCount {
			limiters = append(limiters, remote)
		}
		var contenders []contender
		for _, l := range limiters {
			contenders = append(contenders, contender{l.name, func() float64 { return spin(*turn, 1, func() func(int) { return worker(l) }) }})
		}
		s, work := contest(contenders...), "One decision, "+size.name
		best := s[1]
		if s[2].value < best.value {
			best = s[2]
		}
		report(work, nanoseconds, s[0], best, 1)
		if size.n == keyCount {
			report(work, nanoseconds, s[0], s[3], 50)
			each := allocations(1_000_000, worker(limiters[0]))
			reportBound("One decision, allocations", fmt.Sprintf("%.2f", each), "0", each < 0.005)
		}
	}
}

func memory(r *run) {
	const subjects = 1_000_000
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	weigh := func(l limiter) score {
		before := heap()
		for i := range subjects {
			l.admits(secret(i))
		}
		defer runtime.KeepAlive(l)
		return score{l.name, (heap() - before) / subjects}
	}
	edge := meter.NewEdge(meter.EdgeConfig{Alone: true})
	before := heap()
	weir := weigh(weirLimiter(edge))
	edge.Sweep(meter.TimeOf(time.Now().Add(2 * time.Minute)))
	left := max(heap()-before, 0) / subjects
	runtime.KeepAlive(edge)
	const work = "Memory for each of 1 million subjects"
	reportBound(work+", and once they expire", fmt.Sprintf("%.0f B, %.1f B", weir.value, left), "300 B, 0", weir.value <= 300 && left < 1)
	report(work, bytesEach, weir, weigh(goLimiter(r)), 0)
	report(work, bytesEach, weir, weigh(timeRate()), 0)
}
