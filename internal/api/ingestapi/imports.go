package ingestapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
)

// An AccountImport creates or changes many accounts.
type AccountImport struct {
	Accounts []AccountRow `json:"accounts" nullable:"false"`
}

// An AccountRow is a patch with its account's id.
type AccountRow struct {
	ID string `json:"id"`
	AccountPatch
}

// A KeyImport adds many keys.
type KeyImport struct {
	Keys []NewKey `json:"keys" nullable:"false"`
}

const (
	// MaxImportRows bounds one import.
	MaxImportRows  = 1_000_000
	maxImportRow   = 64 << 10
	maxImportBytes = 64 << 20
)

// UnmarshalJSON implements json.Unmarshaler.
func (i *AccountImport) UnmarshalJSON(text []byte) error {
	type plain AccountImport
	return readImport[AccountRow](text, (*plain)(i))
}

// UnmarshalJSON implements json.Unmarshaler.
func (i *KeyImport) UnmarshalJSON(text []byte) error {
	type plain KeyImport
	return readImport[NewKey](text, (*plain)(i))
}

// readImport stops at the first fault. huma's validation would hold every value and every fault, at hundreds of times
// the size of the body.
func readImport[Row any](text []byte, into any) error {
	rows, strict := 0, json.RejectUnknownMembers(true)
	bounded := json.UnmarshalFromFunc(func(dec *jsontext.Decoder, row *Row) error {
		if rows++; rows > MaxImportRows {
			return fmt.Errorf("an import has at most %d rows: split it", MaxImportRows)
		}
		value, err := dec.ReadValue()
		if err != nil {
			return err
		} else if len(value) > maxImportRow {
			return fmt.Errorf("a row has at most %d KiB", maxImportRow>>10)
		}
		err = json.Unmarshal(value, row, strict)
		if bad, ok := errors.AsType[*json.SemanticError](err); ok {
			bad.JSONPointer = dec.StackPointer() + bad.JSONPointer
		}
		return err
	})
	err := json.Unmarshal(text, into, strict, json.WithUnmarshalers(bounded))
	if bad, ok := errors.AsType[*json.SemanticError](err); ok { // Its own text may quote a secret.
		return fmt.Errorf("%.200s: %w", bad.JSONPointer, cmp.Or(bad.Err, errors.New("the value has the wrong type")))
	}
	return err
}

// Imported counts an import's rows.
type Imported struct {
	Changed   int `json:"changed"`
	Unchanged int `json:"unchanged"`
}

// RowLocation is the format of a refused row's location in a problem, for its index from 0.
const RowLocation = "rows[%d]"

func (p Part) mountImports(a huma.API) {
	uploads := newUploads(a, maxImportBytes)
	operation := func(what string) huma.Operation {
		return huma.Operation{
			OperationID: "import-" + what, Method: http.MethodPost, Path: "/v1/" + what + "/import", Tags: []string{what},
			Summary: "Import " + what, Description: "Every row is checked before any is stored. It is safe to send again.",
			MaxBodyBytes: maxImportBytes, BodyReadTimeout: 2 * time.Minute, SkipValidateBody: true,
			Middlewares: huma.Middlewares{uploads.admit},
		}
	}
	huma.Register(a, operation("accounts"), p.importAccounts)
	huma.Register(a, operation("keys"), p.importKeys)
}

func (p Part) importAccounts(ctx context.Context, in *struct{ Body AccountImport }) (*api.Reply[Imported], error) {
	patches := make([]accounts.Patch, len(in.Body.Accounts))
	for i, row := range in.Body.Accounts {
		patches[i] = row.of(row.ID)
	}
	return imported(p.Registry.ImportAccounts(ctx, patches))
}

func (p Part) importKeys(ctx context.Context, in *struct{ Body KeyImport }) (*api.Reply[Imported], error) {
	keys := make([]accounts.NewKey, len(in.Body.Keys))
	for i, row := range in.Body.Keys {
		keys[i] = accounts.NewKey(row)
	}
	return imported(p.Registry.ImportKeys(ctx, keys))
}

func imported(counts accounts.Imported, err error) (*api.Reply[Imported], error) {
	if row, ok := errors.AsType[*accounts.RowError](err); ok {
		return nil, api.RegistryError(err, &huma.ErrorDetail{Location: fmt.Sprintf(RowLocation, row.Index), Message: row.Err.Error()})
	}
	return api.ReplyWith(Imported(counts)), api.RegistryError(err)
}
