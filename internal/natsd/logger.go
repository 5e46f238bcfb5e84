package natsd

import (
	"fmt"

	"github.com/rs/zerolog"
)

// logger sends the server's log to zerolog. The server reports a failure to start only through Fatalf.
type logger struct {
	log   zerolog.Logger
	fatal func(error)
}

func (l logger) Noticef(format string, v ...any) { l.log.Debug().Msgf(format, v...) }
func (l logger) Warnf(format string, v ...any)   { l.log.Warn().Msgf(format, v...) }
func (l logger) Errorf(format string, v ...any)  { l.log.Error().Msgf(format, v...) }

func (l logger) Fatalf(format string, v ...any) {
	l.Errorf(format, v...)
	l.fatal(fmt.Errorf(format, v...))
}

// Debug and trace lines can hold messages and tokens.
func (logger) Debugf(string, ...any) {}
func (logger) Tracef(string, ...any) {}
