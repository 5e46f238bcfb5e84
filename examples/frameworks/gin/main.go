// Command gin puts Weir's middleware in front of a Gin engine.
package main

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/weirmeter/weir/examples/frameworks/demo"
	"github.com/weirmeter/weir/pkg/enforcer"
)

func main() { demo.Serve(routes) }

func routes(e *enforcer.Enforcer) http.Handler {
	engine := gin.New()
	engine.GET("/hello", func(c *gin.Context) {
		enforcer.SetCost(c.Writer, 2)
		c.String(http.StatusOK, "hello, %s\n", c.GetHeader("Weir-Account"))
	})
	// Around the engine, Weir sees the final status, and a route's rewrite comes before Gin's routing.
	return e.Middleware(engine)
}
