// Command enforcer enforces the fleet's policy in front of an API, and meters every request.
package main

import (
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/internal/service/edge"
)

func main() {
	daemon.Main("enforcer", "Enforces the fleet's policy in front of an API, and meters every request.", edge.Standalone)
}
