package showcase

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())) }

// Upstream is the made-up API.
func Upstream() http.Handler {
	mux := http.NewServeMux()
	for _, e := range endpoints {
		mux.HandleFunc(e.route, func(w http.ResponseWriter, _ *http.Request) {
			status, takes := e.answer(newRandom())
			time.Sleep(takes)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "{}\n") // a client that has gone needs no answer
		})
	}
	return mux
}

// Flow sends the customers' traffic to the proxy at address, until ctx ends. It opens with a request from each, and a
// burst from the last.
func (s *Showcase) Flow(ctx context.Context, address string) {
	client := &http.Client{Transport: &http.Transport{MaxConnsPerHost: 32}, Timeout: 30 * time.Second}
	defer client.CloseIdleConnections()
	var sending sync.WaitGroup
	defer sending.Wait()
	random, start := newRandom(), time.Now()
	var calls []call
	for _, c := range s.customers {
		calls = append(calls, c.call(start, random))
	}
	for last := s.customers[len(s.customers)-1]; len(calls) < len(s.customers)+last.burst; {
		calls = append(calls, last.call(start, random))
	}
	for ; ; calls, start = nil, start.Add(time.Minute) {
		if time.Since(start) > time.Minute { // The machine slept.
			start = time.Now()
		}
		for _, c := range append(calls, s.minute(start, random)...) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Until(c.at)):
				sending.Go(func() { c.send(ctx, client, address) })
			}
		}
	}
}

// send ignores failures: the proxy logs its own, and the rest come from stopping.
func (c call) send(ctx context.Context, client *http.Client, address string) {
	method, path, _ := strings.Cut(strings.Replace(c.route, "{id}", "1", 1), " ")
	request, err := http.NewRequestWithContext(ctx, method, "http://"+address+path, nil)
	if err != nil {
		return
	}
	request.Header.Set("Authorization", "Bearer "+c.key.Secret)
	if response, err := client.Do(request); err == nil {
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}
