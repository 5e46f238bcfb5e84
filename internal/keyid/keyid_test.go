package keyid_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/weirmeter/weir/internal/keyid"
)

func TestParseTakesWhatAppendTextGivesAndNothingElse(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for range 20 {
		want := make([]byte, keyid.Size)
		_, _ = random.Read(want)
		text := keyid.AppendText(nil, want)
		if got, ok := keyid.Parse(string(text)); !ok || !bytes.Equal(got[:], want) {
			t.Fatalf("%s gave %x, want %x", text, got[:], want)
		}
		others := []string{string(text[1:]), string(text) + "0"}
		for i := range text {
			for b := range 256 {
				others = append(others, string(text[:i])+string([]byte{byte(b)})+string(text[i+1:]))
			}
		}
		for _, other := range others {
			if got, ok := keyid.Parse(other); ok && string(keyid.AppendText(nil, got[:])) != other {
				t.Fatalf("%q was taken for %x", other, got[:])
			}
		}
	}
}
