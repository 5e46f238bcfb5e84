// Package natstest starts real NATS servers on loopback for tests. Everything stops when the test ends.
package natstest

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/natsd"
)

// Token guards every test server.
const Token = "natstest-token"

const patience = time.Minute

// A Server is one NATS server. Stop and Restart are for the test's own goroutine.
type Server struct {
	// URL does not hold the token.
	URL, Token string
	// Bus is connected, and Setup has run. It is nil for a node of a Cluster.
	Bus *bus.Bus

	t       testing.TB
	options natsd.Options
	running *natsd.Server
}

// Start runs a server with Weir's streams and buckets set up.
func Start(t testing.TB) *Server {
	t.Helper()
	s := start(t, nil)
	s.Bus = s.Connect()
	setup(t, s.Bus)
	return s
}

func start(t testing.TB, cluster *natsd.Cluster) *Server {
	t.Helper()
	s := &Server{Token: Token, t: t}
	s.options = natsd.Options{Dir: t.TempDir(), Listen: "127.0.0.1:0", Token: Token, Cluster: cluster}
	t.Cleanup(s.Stop)
	s.Restart()
	s.URL = s.running.URL()
	s.options.Listen = strings.TrimPrefix(s.URL, "nats://")
	return s
}

// Connect opens another connection, as another process would.
func (s *Server) Connect() *bus.Bus {
	s.t.Helper()
	return connect(s.t, s.URL)
}

// Stop shuts the server down, if it is running, and keeps its store.
func (s *Server) Stop() {
	if s.running != nil {
		s.running.Close()
		s.running = nil
	}
}

// Restart stops the server if it is running and starts it on the same port and store. Connections return by themselves
// about 100 ms later.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	// An outgoing connection of any process may have taken the port for a moment.
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		var err error
		if s.running, err = natsd.Start(context.Background(), s.options); err == nil {
			return
		} else if time.Now().After(deadline) {
			s.t.Fatal(err)
		}
	}
}

// A Cluster is three servers.
type Cluster struct {
	// URL lists every node, without the token.
	URL, Token string
	// Bus is connected, and Setup has run.
	Bus   *bus.Bus
	Nodes []*Server

	t testing.TB
}

// StartCluster runs three nodes with Weir's streams and buckets set up.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{Token: Token, t: t}
	peers := freeAddresses(t, 3)
	var urls []string
	for i, addr := range peers {
		node := start(t, &natsd.Cluster{Node: fmt.Sprint("node", i), Listen: addr, Peers: peers})
		c.Nodes, urls = append(c.Nodes, node), append(urls, node.URL)
	}
	c.URL = strings.Join(urls, ",")
	c.Bus = c.Connect()
	setup(t, c.Bus)
	return c
}

// Connect opens another connection, which moves between the nodes as they stop.
func (c *Cluster) Connect() *bus.Bus {
	c.t.Helper()
	return connect(c.t, c.URL)
}

// Leader waits until a node leads the log, and returns it.
func (c *Cluster) Leader() *Server {
	c.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		for _, node := range c.Nodes {
			if node.running != nil && node.running.Leads(bus.LogStream) {
				return node
			}
		}
	}
	c.t.Fatal("no node leads the log")
	return nil
}

func freeAddresses(t testing.TB, n int) (addrs []string) {
	t.Helper()
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		addrs = append(addrs, l.Addr().String())
	}
	return addrs
}

func connect(t testing.TB, url string) *bus.Bus {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	b, err := bus.Connect(ctx, bus.Options{URL: url, Token: Token, Name: t.Name()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

func setup(t testing.TB, b *bus.Bus) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := b.Setup(ctx); err != nil {
		t.Fatal(err)
	}
}
