package keyid_test

import (
	"math/rand/v2"
	"testing"

	"github.com/weirmeter/weir/internal/keyid"
)

func TestParseTakesWhatAppendGivesAndNothingElse(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for range 20 {
		var want, got keyid.ID
		_, _ = random.Read(want[:])
		text := want.Append(nil)
		if !got.Parse(string(text)) || got != want {
			t.Fatalf("%s gave %x, want %x", text, got, want)
		}
		if got.Parse(string(text[1:])) || got.Parse(string(text)+"0") {
			t.Fatalf("took %s at another length", text)
		}
		for i, was := range text {
			for b := range 256 {
				if text[i] = byte(b); got.Parse(string(text)) && string(got.Append(nil)) != string(text) {
					t.Fatalf("%q came back as %s", text, got.Append(nil))
				}
			}
			text[i] = was
		}
	}
}
