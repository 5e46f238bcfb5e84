package cli

import (
	"github.com/weirmeter/weir/internal/service"
	"github.com/weirmeter/weir/internal/service/daemon"
)

type demoCommand struct {
	service.DemoConfig
	daemon.LogFlags
}

func (d *demoCommand) Run(c *console) error {
	d.Welcome = c.out
	return service.RunDemo(d.DemoConfig, d.Logger())
}
