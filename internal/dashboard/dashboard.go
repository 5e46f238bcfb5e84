// Package dashboard is the operators' dashboard and the customers' page. They are static files that call the same JSON
// operations as any other client. The few operations that only they need are here too.
package dashboard

import (
	"bytes"
	"embed"
	"net/http"
	"strings"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/bus"
)

// Path is where the dashboard is served.
const Path = "/dashboard/"

// Trusted Types with no policy make every way of turning text into markup throw.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var (
	//go:embed web/page.html
	shell string
	//go:embed web/assets
	assets embed.FS
)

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
	s.HandleOpen("GET "+Path+"{$}", page("dashboard.js"))
	s.HandleOpen("GET /portal/{$}", page("portal.js"))
	s.HandleOpen("GET /assets/{name}", http.HandlerFunc(asset))
}

// page serves the shell that a script fills.
func page(script string) http.HandlerFunc {
	html := []byte(strings.Replace(shell, "{{script}}", script, 1))
	return func(w http.ResponseWriter, r *http.Request) { serve(w, r, "page.html", html) }
}

func asset(w http.ResponseWriter, r *http.Request) {
	content, err := assets.ReadFile("web/assets/" + r.PathValue("name"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	serve(w, r, r.PathValue("name"), content)
}

func serve(w http.ResponseWriter, r *http.Request, name string, content []byte) {
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
