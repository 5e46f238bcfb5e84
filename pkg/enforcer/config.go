package enforcer

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/pkg/policy"
)

// Config says where an [Enforcer] gets its policy and its callers, and where it keeps its files.
type Config struct {
	// NATS is the URL of the fleet's NATS, or several with commas between them. The policy, accounts and keys then come
	// from the fleet, and usage goes to its ledger. With no NATS and no NATSServer, the enforcer stands alone.
	NATS string
	// NATSServer connects to a NATS server in this process, in place of NATS.
	NATSServer nats.InProcessConnProvider
	// NATSToken is presented to NATS. Default: none.
	NATSToken string
	// NATSCAFile holds the authorities to trust, in PEM. With it, a server without TLS is refused. Default: the system's.
	NATSCAFile string
	// NATSCertFile and NATSKeyFile hold a client certificate, in PEM. Default: none.
	NATSCertFile, NATSKeyFile string
	// NATSCredsFile holds a NATS user's JWT and seed. Default: none. All four files are read at each connection.
	NATSCredsFile string

	// DataDir is a folder for this enforcer alone, and is created if need be. It holds events that NATS has not yet
	// acknowledged or, without NATS, the use of quotas and lockouts. It is required.
	DataDir string
	// MaxSpoolBytes is how much of those events is kept before requests get 503. Default: 1 GiB.
	MaxSpoolBytes int64

	// Policy is required without NATS, and not allowed with it. [Enforcer.SetPolicy] replaces it.
	Policy *policy.Policy
	// Keys maps each key's secret to its caller. It is for use without NATS and without Identify.
	Keys map[string]Identity
	// Identify names the caller in place of a key. An error gives 401, or 503 if it wraps [ErrUnavailable]; on a public
	// route the request goes on with no caller. It runs for each request, and must not read the body.
	Identify func(*http.Request) (Identity, error)

	// CacheSize is how many callers' compiled limits are kept ready. It affects speed, never a verdict.
	// Default: 100,000.
	CacheSize int
	// Logger gets warnings and errors. Default: standard error.
	Logger *zerolog.Logger
}

// An Identity is a caller.
type Identity struct {
	// Account is who pays. It is required.
	Account string
	// Plan names one of the policy's plans. If it is empty, the account must be registered and its plan applies.
	Plan string
	// KeyID is what `by: key` counts. Callers with none share one counter per account. In [Config.Keys] it defaults
	// to a hash of the secret.
	KeyID string
	// Person is what `by: person` counts. If it is empty, the policy's identify.person applies.
	Person string
}

// ErrUnavailable, from [Config.Identify], says that the caller cannot be verified for now.
var ErrUnavailable = errors.New("the caller cannot be verified for now")

const (
	defaultCacheSize  = 100_000
	defaultSpoolBytes = 1 << 30
)

func (c *Config) alone() bool { return c.NATS == "" && c.NATSServer == nil }

func (c *Config) check() error {
	switch {
	case c.DataDir == "":
		return errors.New("DataDir is required")
	case c.CacheSize < 0:
		return errors.New("CacheSize is negative")
	case c.Identify != nil && c.Keys != nil:
		return errors.New("Identify and Keys cannot both be set") //nolint:staticcheck // it starts with a field's name
	case !c.alone() && (c.Policy != nil || c.Keys != nil):
		return errors.New("with NATS the policy and the keys are the fleet's: leave Policy and Keys unset")
	case c.alone() && c.Policy == nil:
		return errors.New("set NATS, or a Policy to stand alone")
	}
	for secret, id := range c.Keys {
		if err := accounts.CheckID(id.Account); err != nil {
			return fmt.Errorf("in Keys: %w", err)
		}
		if secret == "" || secret != strings.TrimSpace(secret) {
			return fmt.Errorf("in Keys: a secret of account %q is empty, or starts or ends with a space", id.Account)
		}
	}
	return nil
}
