package enforcer_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/iotest"

	"github.com/coder/websocket"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/enforcer"
	"github.com/weirmeter/weir/pkg/events"
)

func TestLastingSocketIsRecordedWhileItIsOpen(t *testing.T) {
	f := startFleet(t, plan("{name: cu, cu: 100, per: 1h}", "{name: trial, requests: 0, per: 1h, shadow: true}")+
		"routes: [{match: /ws, cu: 3, limits: [{name: one, concurrent: 1}]}, {match: /look, cu: 0}]")
	a := f.edge(t, f.config())
	a.handle = func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/ws" {
			echo(w, r)
			enforcer.SetCost(w, 10)
		}
	}
	socket := dial(t, a.serve().URL+"/ws", "secret-a")
	opened := f.logged(1)[0]
	expect.Equal(t, "the upgrade", [2]int64{int64(opened.Status), opened.CU}, [2]int64{101, 3})
	a.expect(429, "GET /ws", keyA)

	expect.NoError(t, socket.Close(websocket.StatusNormalClosure, ""))
	var billed, requests int64
	for _, event := range f.logged(3) {
		if billed += event.CU; event.Outcome == events.Admitted {
			requests++
		}
		expect.Equal(t, "names the shadow limit", len(event.Shadow) > 0, event.Outcome != events.Continued)
	}
	expect.Equal(t, "requests", requests, 1)
	expect.Equal(t, "billed", billed, 10)
	expect.Equal(t, "remaining", remaining(a.expect(200, "GET /look", keyA)), "90")
	expect.Equal(t, "the place is free", a.send("GET /ws", keyA).Code, http.StatusUpgradeRequired)
}

func TestLateCostThatAddsNothingAddsNoEvent(t *testing.T) {
	f := startFleet(t, plan()+"routes: [{match: /ws, cu: 3}]")
	a := f.edge(t, f.config())
	a.handle = func(w http.ResponseWriter, r *http.Request) {
		enforcer.SetCost(w, 5, enforcer.Field{Name: "model", Value: "small"})
		echo(w, r)
		enforcer.SetCost(w, 5, enforcer.Field{Name: "model", Value: "small"}) // as the proxy leaves a 101's header
	}
	returned := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(returned)
		a.ServeHTTP(w, r)
	}))
	defer server.Close()
	socket := dial(t, server.URL+"/ws", "secret-a")
	f.logged(1)
	expect.NoError(t, socket.Close(websocket.StatusNormalClosure, ""))
	<-returned
	a.expect(401, "GET /")
	expect.Equal(t, "the next event's status", f.logged(2)[1].Status, 401)
}

func TestSlowBodyGets408WithARequestID(t *testing.T) {
	a := alone(t, plan()+"routes: [{match: /rpc, jsonrpc: {a: 1}}]")
	stalled := iotest.ErrReader(os.ErrDeadlineExceeded)
	r, w := httptest.NewRequest(http.MethodPost, "/rpc", stalled), httptest.NewRecorder()
	r.Header.Set("X-API-Key", "secret-a")
	a.ServeHTTP(w, r)
	expect.Equal(t, "the status", w.Code, http.StatusRequestTimeout)
	expect.Equal(t, "the id's length", len(w.Header().Get("Weir-Request-Id")), 16)
}
