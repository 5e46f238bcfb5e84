package cli

type analyticsCommands struct {
	Quota    quotaCommand    `cmd:"" help:"Show how an account stands against its limits, or which quotas are near theirs."`
	Requests requestsCommand `cmd:"" help:"Search the recorded requests, and see why one was refused."`
	Replay   replayCommand   `cmd:"" help:"Run recorded traffic through a proposed policy, and see who would be refused and whose bill would change."`
	Credits  creditsCommand  `cmd:"" help:"Add and show prepaid credits."`
	Webhooks webhooksCommand `cmd:"" help:"List the webhooks that could not be delivered."`
}

// A span holds the flags of a range of time.
type span struct {
	From string `placeholder:"TIME" help:"A date or an RFC 3339 time (default: the start of the billing period)."`
	To   string `placeholder:"TIME" help:"Excluded (default: the end of the current billing period)."`
	TZ   string `name:"tz" placeholder:"ZONE" help:"The IANA zone of dates (default: the account's, else UTC)."`
}
