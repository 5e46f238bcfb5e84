package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

const trialPolicy = fleetPolicy + "meters: {tokens: {event: completion, sum: tokens}}\n"

// A reporter posts outside events to any ingest, again until one is acknowledged, and mixes in events that it has sent
// before. Read its fields after stop.
type reporter struct {
	// stop returns once every event has been acknowledged.
	stop    func()
	sent    []string
	repeats int
	tokens  map[string]int64
}

func startReporter(t testing.TB, src *source, ingests []*process) *reporter {
	r := &reporter{tokens: map[string]int64{}}
	random := rand.New(rand.NewPCG(*seed, 2))
	quit, done := make(chan struct{}), make(chan struct{})
	r.stop = sync.OnceFunc(func() { close(quit); <-done })
	t.Cleanup(r.stop)
	go func() {
		defer close(done)
		for {
			post := request{path: "/v1/events", bearer: adminToken, body: r.batch(random, src), header: headers{"Content-Type": "application/cloudevents-batch+json"}}
			for i, deadline := len(r.sent), time.Now().Add(2*time.Minute); ; i++ {
				answer, err := post.send(ingests[i%len(ingests)].api)
				if err == nil && answer.status/100 == 2 {
					break
				}
				if err == nil && answer.status != http.StatusServiceUnavailable || time.Now().After(deadline) {
					t.Errorf("POST /v1/events: %d %s, %v", answer.status, answer.body, err)
					return
				}
				time.Sleep(50 * time.Millisecond)
			}
			select {
			case <-quit:
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	return r
}

func (r *reporter) batch(random *rand.Rand, src *source) string {
	var batch []string
	for range 50 {
		if len(r.sent) > 0 && random.IntN(4) == 0 {
			batch, r.repeats = append(batch, r.sent[random.IntN(len(r.sent))]), r.repeats+1
			continue
		}
		account, tokens := src.accounts[random.IntN(len(src.accounts))], 1+random.Int64N(1000)
		// An event with no time gets another at each delivery, so only its source and id can show a repeat.
		at := ""
		if random.IntN(2) == 0 {
			at = fmt.Sprintf(`"time":%q,`, src.first.Add(time.Duration(random.Int64N(int64(sourceSpan)))).Format(time.RFC3339))
		}
		event := fmt.Sprintf(`{"specversion":"1.0","source":"e2e","id":"%d","type":"completion","subject":%q,%s"data":{"tokens":%d}}`, len(r.sent), account, at, tokens)
		batch, r.sent = append(batch, event), append(r.sent, event)
		r.tokens[account] += tokens
	}
	return "[" + strings.Join(batch, ",") + "]"
}
