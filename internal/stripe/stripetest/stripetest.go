// Package stripetest stands in for Stripe on loopback. Its meter with the event name units sums, and calls counts.
package stripetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Key is the only one that a Server takes.
const Key = "rk_live_local0only"

type meterEvent struct {
	customer         string
	timestamp, value int64
}

// A Server enforces Stripe's documented rules for meter events, and forgets an identifier as early as those allow.
type Server struct {
	URL string
	t   *testing.T
	now func() time.Time

	mu          sync.Mutex
	events      []meterEvent
	identifiers map[string]time.Time
	busy        map[string]bool
	calls       []time.Time
	repeats     int
	fault       string
}

// Start serves until the test ends, by the clock given.
func Start(t *testing.T, now func() time.Time) *Server {
	s := &Server{t: t, now: now, identifiers: map[string]time.Time{}, busy: map[string]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/billing/meters", func(w http.ResponseWriter, _ *http.Request) {
		const meter = `{"id": "mtr_%s", "event_name": %[1]q, "default_aggregation": {"formula": %q},
			"customer_mapping": {"event_payload_key": "who"}, "value_settings": {"event_payload_key": "value"}}`
		fmt.Fprintf(w, `{"data": [%s, %s]}`, fmt.Sprintf(meter, "units", "sum"), fmt.Sprintf(meter, "calls", "count"))
	})
	mux.HandleFunc("GET /v1/customers/{id}", func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("id") == "cus_missing" {
			refuse(w, http.StatusNotFound, "No such customer: 'cus_missing'")
			return
		}
		fmt.Fprintf(w, `{"id": %q}`, r.PathValue("id"))
	})
	mux.HandleFunc("GET /v1/billing/meters/mtr_units/event_summaries", func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.ParseInt(r.FormValue("start_time"), 10, 64)
		to, _ := strconv.ParseInt(r.FormValue("end_time"), 10, 64)
		if from%3600 != 0 || to%3600 != 0 || from >= to || r.FormValue("value_grouping_window") != "hour" {
			refuse(w, http.StatusBadRequest, "The times must be aligned with hours.")
			return
		}
		if last, err := strconv.ParseInt(r.FormValue("starting_after"), 10, 64); err == nil {
			from = last + 3600
		}
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		var page []string
		for ; from < to && len(page) < min(limit, 100); from += 3600 {
			page = append(page, fmt.Sprintf(`{"id": "%d", "start_time": %[1]d, "aggregated_value": %d}`, from, s.Between(r.FormValue("customer"), from, from+3600)))
		}
		fmt.Fprintf(w, `{"data": [%s], "has_more": %t}`, strings.Join(page, ","), from < to)
	})
	mux.HandleFunc("POST /v1/billing/meter_events", s.create)
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); got != Key {
			refuse(w, http.StatusUnauthorized, "Invalid API Key provided: "+got)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(listening.Close)
	s.URL = listening.URL
	return s
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]string{"type": "invalid_request_error", "message": message}})
}

func (s *Server) create(w http.ResponseWriter, r *http.Request) {
	id, customer, now := r.FormValue("identifier"), r.FormValue("payload[who]"), s.now()
	timestamp, _ := strconv.ParseInt(r.FormValue("timestamp"), 10, 64)
	value, notWhole := strconv.ParseInt(r.FormValue("payload[value]"), 10, 64)
	s.mu.Lock()
	concurrent := s.busy[customer]
	s.busy[customer] = true
	s.mu.Unlock()
	time.Sleep(time.Millisecond) // Long enough for a second call to overlap.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy[customer], s.calls = false, append(s.calls, time.Now())
	fault, age := s.fault, now.Sub(time.Unix(timestamp, 0))
	switch s.fault = ""; {
	case concurrent || len(s.calls) > 1000 && time.Since(s.calls[len(s.calls)-1001]) < time.Second:
		s.t.Error("a call was past Stripe's limits")
		fallthrough
	case fault == "429":
		refuse(w, http.StatusTooManyRequests, "Too many requests.")
	case notWhole != nil || age > 35*24*time.Hour || age < -5*time.Minute || id == "" || len(id) > 100 || r.FormValue("event_name") != "units":
		s.t.Errorf("an event broke Stripe's rules: %v", r.Form)
		refuse(w, http.StatusBadRequest, "Invalid event.")
	case now.Sub(s.identifiers[id]) < 24*time.Hour:
		s.repeats++
		refuse(w, http.StatusBadRequest, "An event already exists with identifier "+id+".")
	case fault == "lose":
		refuse(w, http.StatusInternalServerError, "Something went wrong for "+Key)
	default:
		s.identifiers[id], s.events = now, append(s.events, meterEvent{customer, timestamp, value})
		if fault == "drop" {
			refuse(w, http.StatusBadGateway, "The answer was lost.")
			return
		}
		fmt.Fprint(w, "{}")
	}
}

// Between sums a customer's events in a range of Unix seconds.
func (s *Server) Between(customer string, from, to int64) (sum int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.events {
		if e.customer == customer && e.timestamp >= from && e.timestamp < to {
			sum += e.value
		}
	}
	return sum
}

// Total sums all of a customer's events.
func (s *Server) Total(customer string) int64 { return s.Between(customer, 0, 1<<62) }

// Fail sets the answer to the next event: "lose" it, "drop" the answer to it, or "429".
func (s *Server) Fail(fault string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Repeats counts the events that were refused for a known identifier.
func (s *Server) Repeats() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.repeats
}

// Add stores an event from another sender.
func (s *Server) Add(customer string, at time.Time, value int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, meterEvent{customer, at.Unix(), value})
}
