package ingestapi

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/weirmeter/weir/internal/expect"
)

func TestLargeUploadsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := http.NewServeMux()
		a := humago.New(mux, huma.DefaultConfig("", ""))
		huma.Register(a, huma.Operation{
			Method: http.MethodPost, Path: "/{seconds}", MaxBodyBytes: 4 << 20, Middlewares: huma.Middlewares{newUploads(a, 4<<20).admit},
		}, func(_ context.Context, in *struct {
			Seconds int `path:"seconds"`
			RawBody []byte
		},
		) (*struct{ Body int }, error) {
			time.Sleep(time.Duration(in.Seconds) * time.Second)
			return &struct{ Body int }{len(in.RawBody)}, nil
		})
		stated := func(size int) io.Reader { return strings.NewReader(strings.Repeat("x", size)) }
		chunked := func(size int) io.Reader { return io.MultiReader(stated(size)) }
		version := 1
		send := func(what, path string, body io.Reader, status int, answer string, takes time.Duration) {
			w, r, began := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, path, body), time.Now()
			r.ProtoMajor = version
			mux.ServeHTTP(w, r)
			expect.Equal(t, what+": status", w.Code, status)
			expect.Contains(t, what, w.Body.String(), answer)
			expect.Equal(t, what+": time", time.Since(began), takes)
		}
		go send("the first", "/30", stated(2<<20), 200, "", 30*time.Second)
		synctest.Wait()
		send("one that fits", "/0", stated(2<<20), 200, strconv.Itoa(2<<20), 0)
		send("one that does not", "/0", stated(3<<20), 503, "send this again", uploadWait)

		go send("one of unknown size", "/0", chunked(smallUpload+9), 200, strconv.Itoa(smallUpload+9), 10*time.Second)
		synctest.Wait()
		send("a small one", "/0", stated(smallUpload), 200, strconv.Itoa(smallUpload), 0)
		send("a small one of unknown size", "/0", chunked(smallUpload), 200, strconv.Itoa(smallUpload), 0)
		send("one that breaks off", "/0", iotest.TimeoutReader(stated(9)), 500, "cannot read", 0)
		send("one past the limit", "/0", stated(5<<20), 413, "too large", 10*time.Second)

		synctest.Wait()
		version = 2
		go send("over HTTP/2", "/1", stated(3<<20), 200, "", time.Second)
		synctest.Wait()
		send("another over HTTP/2", "/0", stated(3<<20), 503, "send this again", 0)
		time.Sleep(2 * time.Second)
	})
}
