package cli

import (
	"github.com/weirmeter/weir/internal/service"
	"github.com/weirmeter/weir/internal/service/daemon"
)

type upCommand struct {
	service.Config
	daemon.LogFlags
}

func (u *upCommand) Run(c *console) error {
	u.Welcome = c.out
	return service.Run(u.Config, u.Logger())
}
