package certs

import (
	"fmt"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/certs/certstest"
	"github.com/weirmeter/weir/internal/expect"
)

func TestAServerFollowsARenewalOnceBothFilesAreThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, renewed, log := certstest.New(t), certstest.New(t), new(expect.Log)
		server, err := Server(old.Cert, old.Key, zerolog.New(log))
		expect.NoError(t, err)
		presented := func() string {
			time.Sleep(rereadEvery)
			c, err := server.GetCertificate(nil)
			expect.NoError(t, err)
			return c.Leaf.Issuer.CommonName
		}
		first := presented()
		expect.NoError(t, os.Rename(renewed.Cert, old.Cert))
		expect.Equal(t, "the issuer, half-way", presented(), first)
		expect.Contains(t, "the log", log.String(), "presenting the earlier one")
		expect.NoError(t, os.Rename(renewed.Key, old.Key))
		expect.Equal(t, "the issuer has changed", presented() != first, true)
	})
}

func TestAFileWithNoCertificateIsNamed(t *testing.T) {
	_, err := Authorities(certstest.New(t).Key)
	expect.Contains(t, "the error", fmt.Sprint(err), "key.pem holds no certificate")
}
