package wsgate_test

import (
	"bufio"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gobwas/ws"

	"github.com/weirmeter/weir/internal/wsgate"
)

func TestStalledClientIsCutOff(t *testing.T) {
	whole := masked(ws.OpText, true, "yes")
	for name, c := range map[string]struct {
		sent []byte
		ends bool
	}{
		"within a frame":         {whole[:len(whole)-1], true},
		"between fragments":      {masked(ws.OpText, false, "ye"), true},
		"not reading its answer": {masked(ws.OpText, true, "no"), true},
		"between messages":       {whole, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, server := net.Pipe()
			defer client.Close()
			gate := wsgate.New(server, bufio.NewReader(server), 1000, check)
			if err := gate.Open(); err != nil {
				t.Fatal(err)
			}
			ended := make(chan struct{})
			go func() {
				defer close(ended)
				_, _ = io.Copy(io.Discard, gate)
			}()
			for i := range c.sent {
				_, _ = client.Write(c.sent[i : i+1])
			}
			select {
			case <-ended:
				if !c.ends {
					t.Errorf("%s: the socket was closed", name)
				}
			case <-time.After(time.Hour):
				if c.ends {
					t.Errorf("%s: the socket is still open", name)
				}
			}
		})
	}
}
