// Package cli is the weir command.
package cli

import (
	"io"

	"github.com/alecthomas/kong"

	"github.com/weirmeter/weir/internal/service/daemon"
)

type commands struct {
	daemon.VersionFlag
	Up        upCommand        `cmd:"" help:"Run the proxy, the API and the ledger. With no flags, run a demo."`
	Demo      demoCommand      `cmd:"" help:"Run Weir on made-up traffic, in a scratch folder, to try the dashboard."`
	Policy    policyCommand    `cmd:"" help:"Check, apply and show the policy."`
	Accounts  accountsCommand  `cmd:"" help:"Manage accounts."`
	Keys      keysCommand      `cmd:"" help:"Manage API keys."`
	Usage     usageCommand     `cmd:"" help:"Show what was metered."`
	Link      linkCommand      `cmd:"" help:"Make a signed link to one account's page, for its customer, or revoke its links."`
	Meters    metersCommand    `cmd:"" help:"List the meters, and the types of event that none reads."`
	Events    eventsCommand    `cmd:"" help:"Import usage that no edge saw."`
	Void      voidCommand      `cmd:"" help:"Cancel an event, or an account's usage in a range."`
	Voids     voidsCommand     `cmd:"" help:"List what was voided, and why."`
	Quota     quotaCommand     `cmd:"" help:"Show how an account stands against its limits, or which quotas are near theirs."`
	Requests  requestsCommand  `cmd:"" help:"Search the recorded requests, and see why one was refused."`
	Replay    replayCommand    `cmd:"" help:"Run recorded traffic through a proposed policy, and see who would be refused and whose bill would change."`
	Credits   creditsCommand   `cmd:"" help:"Add and show prepaid credits."`
	Webhooks  webhooksCommand  `cmd:"" help:"List the webhooks that could not be delivered."`
	Statement statementCommand `cmd:"" help:"Show and close statements."`
	Export    exportCommand    `cmd:"" help:"Export usage, quota state or statements."`
	Push      pushCommand      `cmd:"" help:"Hand usage to a billing provider."`
	Verify    verifyCommand    `cmd:"" help:"Compare rollups and live counters with the raw events."`
	Rebuild   rebuildCommand   `cmd:"" help:"Derive rollups and live counters from the raw events again."`
	Backup    backupCommand    `cmd:"" help:"Copy a running Weir into one archive."`
	Restore   restoreCommand   `cmd:"" help:"Fill a new data folder, or empty servers, from a backup."`
}

// exit carries kong's wish to end, after --help or --version, up to Main.
type exit int

// Main runs one command and returns its exit status: 1 for a failure, and 2 for a wrong command line.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) (status int) {
	defer func() {
		if r := recover(); r != nil {
			code, ok := r.(exit)
			if !ok {
				panic(r)
			}
			status = int(code)
		}
	}()
	c := &console{stdin, stdout, stderr}
	parser := kong.Must(new(commands), append(daemon.Options("weir", "Rate limits, quotas and usage billing for APIs."),
		kong.Writers(stdout, stderr), kong.Exit(func(code int) { panic(exit(code)) }), kong.Bind(c))...)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		c.notef("weir: %v\nAdd --help to see what the command takes.", err)
		return 2
	}
	if err := command.Run(); err != nil {
		c.notef("weir: %v", err)
		return 1
	}
	return 0
}
