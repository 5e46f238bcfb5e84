package enforcer

import (
	"errors"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"
	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/quotastore"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// saveEvery is how much of the use of quotas a killed process with no NATS can forget.
const saveEvery = 100 * time.Millisecond

func (e *Enforcer) standAlone(cfg *Config, parts *decide.Config) (err error) {
	var records []meter.Record
	if e.store, records, err = quotastore.Open(filepath.Join(cfg.DataDir, "quotas.db"), e.clock.Now()); err != nil {
		return err
	}
	e.edge = meter.NewEdge(meter.EdgeConfig{Alone: true})
	e.edge.Restore(e.clock.Now(), records)
	parts.Secret, parts.Keys = e.store.Secret, make(map[string]decide.Identity, len(cfg.Keys))
	for secret, id := range cfg.Keys {
		parts.Keys[secret] = decide.Identity(id)
	}
	return nil
}

func (e *Enforcer) save() {
	const savesPerPrune = 100
	log, saves := e.log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second}), 0
	e.every(saveEvery, func() {
		err := e.store.Save(e.edge.Changed())
		if saves++; err == nil && saves%savesPerPrune == 0 {
			err = e.store.Prune(e.clock.Now())
		}
		if err != nil {
			log.Error().Err(err).Msg("cannot save quotas: a restart now would forget their latest use")
		}
	})
}

// SetPolicy replaces the policy of an enforcer that has no NATS. Limits that keep their names keep their use.
// After an error the old policy stays.
func (e *Enforcer) SetPolicy(p *policy.Policy) error {
	switch {
	case e.mirror != nil:
		return errors.New("with NATS the policy is the fleet's: change it there")
	case p == nil:
		return errors.New("the policy is nil")
	}
	return e.decider.SetPolicy(p)
}
