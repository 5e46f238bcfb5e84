package cli

type upkeepCommands struct {
	Verify  verifyCommand  `cmd:"" help:"Compare rollups and live counters with the raw events."`
	Rebuild rebuildCommand `cmd:"" help:"Derive rollups and live counters from the raw events again."`
	Backup  backupCommand  `cmd:"" help:"Copy a running Weir into one archive."`
	Restore restoreCommand `cmd:"" help:"Fill a new data folder, or empty servers, from a backup."`
}
