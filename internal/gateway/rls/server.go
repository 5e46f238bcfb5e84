// Package rls serves Envoy's rate limit service, version 3.
package rls

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weirmeter/weir/internal/gateway"
)

const (
	maxMessageBytes = 128 << 10
	maxHeaderBytes  = 16 << 10
	maxStreams      = 4096
	// windowBytes is fixed, which spares each connection the pings that would estimate it.
	windowBytes   = 1 << 20
	handshakeWait = 10 * time.Second
	drainWait     = 5 * time.Second
	// A connection is replaced at connectionAge, and closed connectionGrace later. That ends calls that never send
	// their message, without a timer for each call.
	connectionAge   = 10 * time.Minute
	connectionGrace = 30 * time.Second
)

// A Server listens for Envoy. It answers UNAVAILABLE until it has a gateway.
type Server struct {
	// Address is the one bound.
	Address string

	socket  net.Listener
	grpc    *grpc.Server
	token   gateway.Token
	gateway atomic.Pointer[gateway.Gateway]
}

// Listen binds address, which must be loopback if there is no token. It serves TLS unless secure is nil.
func Listen(address string, token gateway.Token, secure *tls.Config) (*Server, error) {
	at, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--rls: %w", err)
	}
	if token == "" && !at.IP.IsLoopback() {
		return nil, errors.New("--rls is not a loopback address, so WEIR_CHECK_TOKEN must be set")
	}
	socket, err := net.ListenTCP("tcp", at)
	if err != nil {
		return nil, fmt.Errorf("--rls: %w", err)
	}
	s := &Server{Address: socket.Addr().String(), socket: socket, token: token}
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxMessageBytes), grpc.MaxHeaderListSize(maxHeaderBytes), grpc.MaxConcurrentStreams(maxStreams),
		grpc.StaticStreamWindowSize(windowBytes), grpc.StaticConnWindowSize(windowBytes), grpc.ConnectionTimeout(handshakeWait),
		grpc.NumStreamWorkers(uint32(32 * runtime.GOMAXPROCS(0))), // or each call would grow a new stack
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: connectionAge, MaxConnectionAgeGrace: connectionGrace}),
		grpc.WaitForHandlers(true),
	}
	if secure != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(secure)))
	}
	s.grpc = grpc.NewServer(options...)
	rlsv3.RegisterRateLimitServiceServer(s.grpc, s)
	return s, nil
}

// Run serves until ctx ends, and then drains.
func (s *Server) Run(ctx context.Context) error {
	failed := make(chan error, 1)
	go func() { failed <- s.grpc.Serve(s.socket) }()
	defer s.Drain()
	select {
	case err := <-failed:
		if err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			return fmt.Errorf("--rls: %w", err)
		}
	case <-ctx.Done():
	}
	return nil
}

// Drain stops serving, and gives calls in flight a bounded time. It may be called again.
func (s *Server) Drain() {
	defer time.AfterFunc(drainWait, s.grpc.Stop).Stop()
	s.grpc.GracefulStop()
}

// Serve starts answering through g.
func (s *Server) Serve(g *gateway.Gateway) { s.gateway.Store(g) }

// ShouldRateLimit decides one request. Whatever is not admitted is OVER_LIMIT, since Envoy by default lets a request
// through when the call fails.
func (s *Server) ShouldRateLimit(ctx context.Context, in *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	if s.token != "" && !s.token.Matches(metadata.ValueFromIncomingContext(ctx, "weir-token")) {
		return nil, status.Error(codes.Unauthenticated, "send WEIR_CHECK_TOKEN as the metadata weir-token")
	}
	g := s.gateway.Load()
	if g == nil {
		return nil, status.Error(codes.Unavailable, "Weir is starting")
	}
	return decide(ctx, g, in), nil
}
