package ledger

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/internal/expect"
)

func TestAFullSievePassesEveryRepeatAndFewOthers(t *testing.T) {
	s, r := &sieve{blocks: make([][8]uint64, leastBlocks)}, rand.New(rand.NewPCG(1, 2))
	heads := make([]uint64, leastBlocks*blockDigests)
	for i := range heads {
		heads[i] = r.Uint64()
	}
	if n := len(s.sift(heads, 1)); n > len(heads)/50_000 {
		t.Errorf("%d of %d new digests would be looked up", n, len(heads))
	}
	expect.Equal(t, "repeats looked up", len(s.sift(heads, 2)), len(heads))
	expect.Equal(t, "it serves the next message", s.serves(0, 3), true)
	expect.Equal(t, "it serves a later one, or another stream", s.serves(0, 4) || s.serves(1, 3), false)
	s.digests += 100
	expect.Equal(t, "it serves when overfull", s.serves(0, 3), false)
}

func TestIntakesThatTakeTurnsKnowEachOthersEvents(t *testing.T) {
	t.Parallel()
	const turns = "aabab"
	p := newPipeline(t)
	for turn := range len(turns) {
		var batch []cloudevent.Event // It repeats all that went before.
		for i := range (turn + 1) * sieveFrom {
			batch = append(batch, job(strconv.Itoa(i), "1", time.Now()))
		}
		p.send(batch...)
	}
	backlog, messages := p.backlog()
	intakes := map[rune]*Intake{'a': p.intake(), 'b': p.intake()}
	for i, name := range turns {
		_, err := intakes[name].apply(t.Context(), backlog.Boot, messages[i:i+1])
		expect.NoError(t, err)
	}
	// One wakes with messages that the other has stored since its sieve was loaded.
	_, err := intakes['a'].apply(t.Context(), backlog.Boot, messages[1:])
	expect.NoError(t, err)
	expect.Equal(t, "tokens", p.total("tokens"), strconv.Itoa(len(turns)*sieveFrom))
}
