//go:build tools

package checkapi_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/gateway/gatewaytest"
)

const token = "t0ken"

// A front is a real program before an edge, with copies of its files from the repository.
type front struct {
	client
	dir, address string
}

// describe answers with what the upstream should and should not have been told.
func describe(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Weir-Cost", "1")
	fmt.Fprintf(w, "%s account=%q id=%q secrets=%q", r.RequestURI, r.Header["Weir-Account"], r.Header["Weir-Key-Id"],
		r.Header.Get("Authorization")+r.Header.Get("X-API-Key")+r.Header.Get("Weir-Token")+r.Header.Get("Weir_Account"))
}

func newFront(t *testing.T, folder string) *front {
	f := &front{client: start(t, token), dir: t.TempDir()}
	upstream := httptest.NewServer(http.HandlerFunc(describe))
	t.Cleanup(upstream.Close)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	f.address = free.Addr().String()
	expect.NoError(t, free.Close())
	settings := strings.NewReplacer("127.0.0.1:8081", f.APIAddress, "127.0.0.1:3000", upstream.Listener.Addr().String(),
		":8000", strings.TrimPrefix(f.address, "127.0.0.1"), `""; # WEIR_CHECK_TOKEN`, token+";")
	files, _ := filepath.Glob("../../../" + folder + "/*")
	for _, file := range files {
		if filepath.Base(file) == "node_modules" {
			continue
		}
		text, err := os.ReadFile(file)
		expect.NoError(t, err)
		expect.NoError(t, os.WriteFile(filepath.Join(f.dir, filepath.Base(file)), []byte(settings.Replace(string(text))), 0o600))
	}
	return f
}

func (f *front) run(program string, args ...string) {
	t, output := f.t, new(expect.Log)
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = f.dir, output, output
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + f.dir, "WEIR_CHECK_TOKEN=" + token,
		"WEIR_URL=http://" + f.APIAddress, "PORT=" + strings.TrimPrefix(f.address, "127.0.0.1:"),
	}
	expect.NoError(t, cmd.Start())
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); close(ended) }()
	t.Cleanup(func() {
		if <-ended; t.Failed() {
			t.Log(output)
		}
	})
	expect.Eventually(t, program+" serves", func() bool {
		expect.NoError(t, cmd.Process.Signal(syscall.Signal(0)))
		conn, err := net.Dial("tcp", f.address)
		return err == nil && conn.Close() == nil && f.send("GET /health").Status != http.StatusNotFound
	})
}

func (f *front) send(line string, headers ...string) gatewaytest.Reply {
	return gatewaytest.Send(f.t, strings.Replace(line, " ", " http://"+f.address, 1), headers...)
}

// abilities are where the gateways differ.
type abilities struct{ successHeaders, rewrites, keepsSlashes, body bool }

func (f *front) enforces(can abilities) {
	t := f.t
	forged := []string{"Weir-Account: other", "Weir_Account: other", "Weir-Key-Id: other", "X-Forwarded-Uri: /health", "Connection: Weir-Account"}
	identity := ` account=["acme"] id=["` + f.KeyID + `"] secrets=""`
	first := f.send("GET /two?a=%2F", append(forged, bearer, "Host: api.example")...).Is(t, 200, "/two?a=%2F"+identity)
	expect.Equal(t, "Weir-Cost", first.Get("Weir-Cost"), "")
	if can.successHeaders {
		expect.Equal(t, "remaining", fmt.Sprint(first.Values("X-RateLimit-Remaining")), "[1]")
	}
	f.send("POST /two {}", "X-API-Key: "+gatewaytest.Secret).Is(t, 200, identity)
	for _, line := range []string{"GET /two", "POST /two " + strings.Repeat("x", 5000)} {
		refused := f.send(line, bearer).Is(t, 429, "slow down")
		expect.Contains(t, "the body", refused.Body, `"wait":`+refused.Get("Retry-After")+`,"id":"`+refused.Get("Weir-Request-Id")+`"`)
		expect.Equal(t, "its headers", fmt.Sprint(refused.Values("Content-Type"), refused.Values("X-Why"), refused.Values("X-RateLimit-Remaining")), "[application/json] [limit] [0]")
	}
	expect.Equal(t, "the challenge", f.send("GET /two").Is(t, 401, "no API key").Get("WWW-Authenticate"), "Bearer")
	open := f.send("GET /health", append(forged, bearer)...).Is(t, 200, `account=[] id=[] secrets=""`)
	expect.Equal(t, "an exempt route's limit", open.Get("X-RateLimit-Limit"), "")
	f.send("OPTIONS /echo", "Origin: https://site.example", "Access-Control-Request-Method: GET").Is(t, 200, "account=[]")
	f.send("GET /ip", "X-Forwarded-For: 192.0.2.1").Is(t, 200, "")
	f.send("GET /ip", "X-Forwarded-For: 192.0.2.2").Is(t, 429, "")

	f.send("GET /one", bearer).Is(t, 501, "/one needs the end of the request")
	f.send("GET /login", bearer).Is(t, 501, "/login needs the response's status")
	f.send("GET /echo?strips=X-Other-Key", "X-Other-Key: "+gatewaytest.Secret).Is(t, 501, "/echo needs the header X-Other-Key kept")
	f.send("GET /rpc", bearer, "Connection: upgrade", "Upgrade: websocket", "Sec-WebSocket-Key: eA==").Is(t, 501, "WebSocket")
	rpc, calls := f.send(`POST /rpc [{"method":"dear"},{"method":"dear"}]`, bearer), "200:14 501:0"
	if can.body {
		rpc.Is(t, 200, identity)
	} else {
		rpc.Is(t, 501, "POST /rpc needs the request's body")
		calls = "501:0 501:0"
	}
	for target, want := range map[string]string{
		"/old/a%3Fb%20c?key=s3cret": "/new/a%3Fb%20c",
		"/old/7?key=s3cret&a=b%20c": "/new/7?a=b%20c", "/echo?key=s3cret": "/echo", "/echo?a={env.PATH}&key=s3cret": "/echo?a=%7Benv.PATH%7D",
	} {
		if got := f.send("GET " + target); can.rewrites {
			got.Is(t, 200, want+identity)
		} else {
			got.Is(t, 501, "rewritten")
		}
	}
	if got := f.send("GET /old/a%2Fb", bearer); can.keepsSlashes {
		got.Is(t, 200, "/new/a%2Fb"+identity)
	} else {
		got.Is(t, 501, "rewritten")
	}

	expect.Equal(t, "the events", f.Ledger("/two"), "200:3 200:3 401:0 429:0 429:0")
	expect.Equal(t, "the calls", f.Ledger("POST /rpc"), calls)
	if away := f.send("GET /echo", bearer); away.Status < 500 {
		t.Errorf("with Weir away: got %d", away.Status)
	}
}

func TestNginx(t *testing.T) {
	f := newFront(t, "deploy/nginx")
	main := "daemon off; master_process off; pid DIR/pid; events {} http { access_log off; include DIR/weir.conf;"
	if os.Geteuid() == 0 { // nginx then looks up its build's default group, which the system may lack
		main = "user root; " + main
	}
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "scgi", "uwsgi"} {
		main += kind + "_temp_path DIR/" + kind + ";"
	}
	path := filepath.Join(f.dir, "nginx.conf")
	expect.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(main, "DIR", f.dir)+"}"), 0o600))
	f.run("nginx", "-e", "stderr", "-c", path)
	f.enforces(abilities{successHeaders: true, rewrites: true, keepsSlashes: true})
	f.send("GET /echo", bearer).Is(t, 503, "cannot be checked")
}

func TestCaddy(t *testing.T) {
	f := newFront(t, "deploy/caddy")
	f.run("caddy", "run")
	f.enforces(abilities{successHeaders: true, rewrites: true})
	f.send("GET /echo", bearer).Is(t, 502, "")
}

func TestTraefik(t *testing.T) {
	f := newFront(t, "deploy/traefik")
	f.run("traefik", "--configFile=traefik.yml")
	f.enforces(abilities{body: true})
}

func TestNodeExample(t *testing.T) {
	f := newFront(t, "examples/node")
	for _, args := range [][]string{{"install", "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts", "--prefer-offline"}, {"run", "--no-update-notifier", "typecheck"}} {
		npm := exec.CommandContext(t.Context(), "npm", args...)
		npm.Dir = f.dir
		if output, err := npm.CombinedOutput(); err != nil {
			t.Fatalf("npm %s: %v\n%s", args[0], err, output)
		}
	}
	f.run("node", "server.mjs")
	f.send("GET /two", bearer).Is(t, 200, `{"hello":"acme"}`)
	f.send("GET /two", bearer).Is(t, 200, "")
	refused := f.send("GET /two", bearer).Is(t, 429, "slow down")
	expect.Contains(t, "the body", refused.Body, `"wait":`+refused.Get("Retry-After")+",")
	expect.Eventually(t, "both are settled", func() bool {
		return strings.Contains(gatewaytest.Send(t, "GET http://"+f.APIAddress+"/metrics").Body, "enforcer_in_flight 0")
	})
	expect.Equal(t, "the events", f.Ledger("/two"), "200:2 200:2 429:0")
}
