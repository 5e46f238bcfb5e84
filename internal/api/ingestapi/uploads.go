package ingestapi

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/sync/semaphore"
)

const (
	// smallUpload is the most that takes no room, so that no large or slow upload holds ordinary ones up.
	smallUpload = 1 << 20
	// uploadWait ends before the listener's time to read a request does.
	uploadWait = 20 * time.Second
)

// uploads bounds the bytes of the large bodies in work at once, since each takes many times its size in memory.
type uploads struct {
	api  huma.API
	room *semaphore.Weighted
}

func newUploads(a huma.API, room int64) uploads { return uploads{a, semaphore.NewWeighted(room)} }

// admit is an operation's middleware. It runs before the body is read.
func (u uploads) admit(ctx huma.Context, next func(huma.Context)) {
	r, _ := humago.Unwrap(ctx)
	if size := sizeOf(r, ctx.Operation().MaxBodyBytes); size > smallUpload {
		if !u.takeRoom(r, size) {
			ctx.SetHeader("Retry-After", "1")
			_ = huma.WriteErr(u.api, ctx, http.StatusServiceUnavailable, "other large uploads are taking all the room: send this again")
			return
		}
		defer u.room.Release(size)
	}
	next(ctx)
}

// takeRoom does not wait over HTTP/2, where an unread body fills the connection's window and stalls the uploads in work.
func (u uploads) takeRoom(r *http.Request, size int64) bool {
	if r.ProtoMajor > 1 {
		return u.room.TryAcquire(size)
	}
	wait, cancel := context.WithTimeout(r.Context(), uploadWait)
	defer cancel()
	return u.room.Acquire(wait, size) == nil
}

// sizeOf returns the most that will be read of r's body. If r states no length, it reads ahead to see if the body is small.
func sizeOf(r *http.Request, most int64) int64 {
	if r.ContentLength >= 0 {
		return min(r.ContentLength, most)
	}
	head, err := io.ReadAll(io.LimitReader(r.Body, smallUpload+1))
	if err != nil { // A body that broke off may give a clean end when it is read again.
		r.Body = io.NopCloser(brokenBody{err})
		return 0
	}
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(head), r.Body))
	if len(head) > smallUpload {
		return most
	}
	return int64(len(head))
}

type brokenBody struct{ err error }

func (b brokenBody) Read([]byte) (int, error) { return 0, b.err }
