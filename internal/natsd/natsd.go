// Package natsd runs a NATS server with JetStream inside the process.
package natsd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"
)

// Options configure a Server.
type Options struct {
	// Dir holds the store. It is created if need be, made private, and locked while the server runs.
	Dir string
	// Listen is the host:port for clients; port 0 picks a free one. When it is empty the server opens no port.
	Listen string
	// Token is what every client presents, in-process ones included. Listen requires it.
	Token string
	// TLS, if set, is required of every client that comes through Listen.
	TLS *tls.Config
	// MaxStoreBytes bounds the store. The default is three quarters of the disk space that is free or already the store's.
	MaxStoreBytes int64
	// Cluster, if set, makes the server one node of a cluster. It requires Listen.
	Cluster *Cluster
	Log     zerolog.Logger
}

// Cluster places a server among its peers, which all share one Token.
type Cluster struct {
	// Node is unique in the cluster and stays the same across restarts.
	Node string
	// Listen is the host:port for peers, and Peers holds that of every node.
	Listen string
	Peers  []string
}

// A Server is a running NATS server. It is a nats.InProcessConnProvider.
type Server struct {
	ns     *server.Server
	scheme string
	lock   *flock.Flock
}

// Start returns once the server accepts clients. A cluster elects its leaders afterwards.
func Start(ctx context.Context, o Options) (*Server, error) {
	opts, err := o.server()
	if err != nil {
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	lock, err := lockStore(o.Dir)
	if err != nil {
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	ns, err := server.NewServer(opts)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("embedded NATS: %w", err), lock.Close())
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	ns.SetLogger(logger{o.Log, fail}, false, false)
	ns.Start()

	s := &Server{ns: ns, scheme: "nats", lock: lock}
	if o.TLS != nil {
		s.scheme = "tls"
	}
	for ctx.Err() == nil {
		if ns.ReadyForConnections(50*time.Millisecond) && ctx.Err() == nil {
			return s, nil
		}
	}
	s.Close()
	return nil, fmt.Errorf("embedded NATS: %w", context.Cause(ctx))
}

func (o Options) server() (*server.Options, error) {
	opts := &server.Options{
		ServerName:             "weir",
		DontListen:             o.Listen == "",
		Authorization:          o.Token,
		NoSigs:                 true,
		JetStream:              true,
		DisableJetStreamBanner: true,
		StoreDir:               o.Dir,
		JetStreamMaxStore:      o.MaxStoreBytes,
		SyncAlways:             true,
	}
	var err error
	switch {
	case o.Dir == "":
		return nil, errors.New("no folder was given for the store")
	case o.Listen == "" && o.Cluster != nil:
		return nil, errors.New("a cluster node needs an address to listen on")
	case o.Listen == "":
		return opts, nil
	case o.Token == "":
		return nil, fmt.Errorf("listening on %s needs a token", o.Listen)
	}
	if opts.Host, opts.Port, err = splitAddress(o.Listen); err != nil {
		return nil, err
	}
	if o.TLS != nil {
		opts.TLSConfig, opts.TLSVerify = o.TLS, o.TLS.ClientAuth == tls.RequireAndVerifyClientCert
	}
	if c := o.Cluster; c != nil {
		opts.ServerName = c.Node
		opts.Cluster = server.ClusterOpts{Name: "weir", Username: "weir", Password: o.Token}
		if opts.Cluster.Host, opts.Cluster.Port, err = splitAddress(c.Listen); err != nil {
			return nil, err
		}
		for _, peer := range c.Peers {
			opts.Routes = append(opts.Routes, &url.URL{Scheme: "nats", User: url.UserPassword("weir", o.Token), Host: peer})
		}
	}
	return opts, nil
}

func splitAddress(addr string) (host string, port int, err error) {
	host, text, err := net.SplitHostPort(addr)
	if err != nil {
		return "", 0, err
	}
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("address %s: the port is not a number from 0 to 65535", addr)
	}
	if n == 0 {
		return host, server.RANDOM_PORT, nil
	}
	return host, int(n), nil
}

func lockStore(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if ok, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !ok {
		return nil, fmt.Errorf("%s is in use by another process", dir)
	}
	return lock, nil
}

// InProcessConn opens a connection that uses no socket.
func (s *Server) InProcessConn() (net.Conn, error) { return s.ns.InProcessConn() }

// URL returns the address for clients, without the token, or "" if the server opened no port.
func (s *Server) URL() string {
	addr := s.ns.Addr()
	if addr == nil {
		return ""
	}
	return s.scheme + "://" + addr.String()
}

// Leads reports whether this node leads the named stream.
func (s *Server) Leads(stream string) bool {
	return s.ns.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, stream)
}

// Close stops the server and frees its store. It may be called twice.
func (s *Server) Close() {
	s.ns.Shutdown()
	s.ns.WaitForShutdown()
	_ = s.lock.Close() // The lock goes with the process at the latest.
}
