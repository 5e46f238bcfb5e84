// Package dashboard is the operators' dashboard and the customers' page. They are static files that call the same JSON
// operations as any other client. The few operations that only they need are here too.
package dashboard

import (
	"embed"
	"io/fs"
	"net/http"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/bus"
)

// Path is where the dashboard is served.
const Path = "/dashboard/"

// Trusted Types with no policy make every way of turning text into markup throw.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed web/*.html web/assets/*.js web/assets/*.css web/assets/*.svg
var web embed.FS

// A Part holds what the operations need.
type Part struct {
	Mirror *accounts.Mirror
	Bus    *bus.Bus
}

// Mount registers the pages and their operations.
func (p Part) Mount(s *api.Server) {
	mountSessions(s)
	p.mountPipeline(s.Admin)
	p.mountPlans(s.Admin)
	s.HandleOpen("GET /{$}", http.RedirectHandler(Path, http.StatusFound))
	s.HandleOpen("GET "+Path+"{$}", file(func(*http.Request) string { return "dashboard.html" }))
	s.HandleOpen("GET /portal/{$}", file(func(*http.Request) string { return "portal.html" }))
	s.HandleOpen("GET /assets/{name}", file(func(r *http.Request) string { return "assets/" + r.PathValue("name") }))
}

func file(name func(*http.Request) string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		path := "web/" + name(r)
		if info, err := fs.Stat(web, path); err != nil || info.IsDir() {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		http.ServeFileFS(w, r, web, path)
	}
}
