package worked

import (
	"fmt"
	"testing"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/service"
	"github.com/weirmeter/weir/internal/service/servicetest"
)

func TestAWebhookURLWithNoSecretStopsTheStart(t *testing.T) {
	t.Parallel()
	c := servicetest.Config(t, "")
	c.Webhooks.URL = "http://127.0.0.1:1/hook"
	_, err := service.Up(t.Context(), c, zerolog.Nop())
	expect.Contains(t, "the error", fmt.Sprint(err), "WEIR_WEBHOOK_SECRET must be")
}
