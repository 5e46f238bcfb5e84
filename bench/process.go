package main

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

func freeAddress() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

func (r *run) write(name, text string) string {
	path := filepath.Join(r.dir, name)
	ok(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// start runs a program until the work ends, and waits for it to listen on address.
func (r *run) start(address string, env []string, program string, args ...string) {
	log := must(os.CreateTemp(r.dir, "log"))
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), r.dir, log, log
	ok(cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	r.atEnd(func() {
		if cmd.Process.Signal(syscall.SIGTERM) == nil {
			<-ended
		}
	})
	r.await(program+" listens", func() bool {
		if len(ended) > 0 {
			panic(fmt.Sprintf("%s ended:\n%s", program, must(os.ReadFile(log.Name()))))
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

func (r *run) await(what string, done func() bool) {
	for deadline := time.Now().Add(10 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if ok(r.ctx.Err()); time.Now().After(deadline) {
			panic("gave up waiting until " + what)
		}
	}
}

// install builds a program once for all the works.
func (r *run) install(dir, name, pkg string) string {
	path := filepath.Join(r.tools, name)
	if _, err := os.Stat(path); err != nil {
		cmd := exec.CommandContext(r.ctx, "go", "install", pkg)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOBIN="+r.tools)
		if out, err := cmd.CombinedOutput(); err != nil {
			panic(fmt.Sprintf("go install %s: %v\n%s", pkg, err, out))
		}
	}
	return path
}

// gubernator starts a single node, and returns its HTTP and gRPC addresses.
func (r *run) gubernator() (httpAddress, grpcAddress string) {
	httpAddress, grpcAddress = freeAddress(), freeAddress()
	gossip := freeAddress()
	r.start(httpAddress, []string{
		"GUBER_HTTP_ADDRESS=" + httpAddress, "GUBER_GRPC_ADDRESS=" + grpcAddress, "GUBER_ADVERTISE_ADDRESS=" + grpcAddress,
		"GUBER_MEMBERLIST_ADDRESS=" + gossip, "GUBER_MEMBERLIST_BIND_ADDRESS=" + gossip, "GUBER_MEMBERLIST_KNOWN_NODES=" + gossip,
		"GOGC=400", "GUBER_LOG_LEVEL=error", "OTEL_TRACES_EXPORTER=none", "OTEL_TRACES_SAMPLER=always_off",
	}, r.install(r.dir, "gubernator", "github.com/gubernator-io/gubernator/v2/cmd/gubernator@v2.13.0"))
	r.await("Gubernator decides", func() bool { // its failures are 200s too
		_, answer := call("POST", "http://"+httpAddress+"/v1/GetRateLimits", "", `{"requests":[{"name":"n","uniqueKey":"k","hits":1,"limit":9,"duration":1}]}`)
		return bytes.Contains(answer, []byte(`"8"`))
	})
	return httpAddress, grpcAddress
}
