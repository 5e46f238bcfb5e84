// Command ingest keeps the policy, accounts and keys, reconciles limits and writes the ledger.
package main

import (
	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/internal/service/ingest"
)

func main() {
	daemon.Main("ingest", "Keeps the policy, accounts and keys, reconciles limits and writes the ledger.", ingest.Standalone)
}
