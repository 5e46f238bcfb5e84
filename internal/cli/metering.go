package cli

type meteringCommands struct {
	Meters metersCommand `cmd:"" help:"List the meters, and the types of event that none reads."`
	Events eventsCommand `cmd:"" help:"Import usage that no edge saw."`
	Void   voidCommand   `cmd:"" help:"Cancel an event, or an account's usage in a range."`
	Voids  voidsCommand  `cmd:"" help:"List what was voided, and why."`
}
