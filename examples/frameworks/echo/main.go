// Command echo puts Weir's middleware in front of an Echo server.
package main

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/weirmeter/weir/examples/frameworks/demo"
	"github.com/weirmeter/weir/pkg/enforcer"
)

func main() { demo.Serve(routes) }

func routes(e *enforcer.Enforcer) http.Handler {
	server := echo.New()
	server.GET("/hello", func(c echo.Context) error {
		enforcer.SetCost(c.Response(), 2)
		return c.String(http.StatusOK, "hello, "+c.Request().Header.Get("Weir-Account")+"\n")
	})
	// Echo writes a handler's error after its own middleware has returned, so Weir goes around it to see that status.
	return e.Middleware(server)
}
