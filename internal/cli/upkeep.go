package cli

type upkeepCommands struct{}
