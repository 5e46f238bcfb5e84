// Command query answers usage queries from the ledger.
package main

import (
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/internal/service/query"
)

func main() {
	daemon.Main("query", "Answers usage queries from the ledger.", query.Standalone)
}
