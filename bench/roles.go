package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/fleet"
	"github.com/weirmeter/weir/internal/natsd"
	"github.com/weirmeter/weir/internal/service/daemon"
)

// roleVariable makes this program a server for another copy of itself, so that the two share no heap.
const roleVariable = "WEIR_BENCH_ROLE"

// role starts such a copy, and returns its address.
func (r *run) role(name string, args ...string) string {
	address := freeAddress()
	r.start(address, []string{roleVariable + "=" + name}, must(os.Executable()), append([]string{address}, args...)...)
	return address
}

func play(role string, args []string) {
	daemon.TuneRuntime() // as Weir has
	switch role {
	case "bare":
		ok(http.ListenAndServe(args[0], bare()))
	case "proxy":
		ok(http.ListenAndServe(args[0], bareProxy(args[1])))
	case "nats":
		ctx := context.Background()
		server := must(natsd.Start(ctx, natsd.Options{Dir: "nats", Listen: args[0], Token: token}))
		b := must(bus.Connect(ctx, bus.Options{InProcess: server, Token: token}))
		ok(b.Setup(ctx))
		ok(new(fleet.Reconciler).Run(ctx, b, zerolog.Nop()))
	}
}

// bare answers anything at once, and /count with how many requests that has been.
func bare() http.Handler {
	var served atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/count" {
			fmt.Fprint(w, served.Load())
			return
		}
		served.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, `{"ok":true}`)
	})
}

// bareProxy is the standard reverse proxy at its best: with idle connections kept and buffers pooled.
func bareProxy(upstream string) http.Handler {
	p := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: upstream})
	p.Transport, p.BufferPool = &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}, &buffers{}
	return p
}

type buffers struct{ pool sync.Pool }

type buffer = [32 << 10]byte

func (b *buffers) Put(buf []byte) { b.pool.Put((*buffer)(buf)) }

func (b *buffers) Get() []byte {
	if buf, found := b.pool.Get().(*buffer); found {
		return buf[:]
	}
	return new(buffer)[:]
}
