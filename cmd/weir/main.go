// Command weir runs all of Weir in one process, and is the operator's client.
package main

import (
	"os"

	"github.com/weirmeter/weir/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
