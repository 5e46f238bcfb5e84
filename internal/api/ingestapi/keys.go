package ingestapi

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
)

// A Key is an API key without its secret.
type Key struct {
	ID      string    `json:"id"`
	Account string    `json:"account"`
	Subject string    `json:"subject" doc:"What per-key limits count by: the id of the first key in a line of rotations."`
	Status  string    `json:"status" enum:"active,expiring,expired,revoked"`
	Created time.Time `json:"created"`
	Ends    time.Time `json:"ends,omitzero" doc:"When it was revoked, or when its grace period ends."`
}

// An IssuedKey has the secret, which cannot be had again.
type IssuedKey struct {
	Key
	Secret string `json:"secret"`
}

// A KeyPage is part of a list of keys.
type KeyPage struct {
	Keys []Key  `json:"keys" nullable:"false"`
	Next string `json:"next,omitempty" doc:"Absent on the last page."`
}

// A NewKey asks for a key.
type NewKey struct {
	Account string `json:"account"`
	Secret  string `json:"secret,omitempty" minLength:"1" doc:"Printable ASCII without spaces. Generated when left out, except in an import."`
}

// A Rotation asks for a key's successor.
type Rotation struct {
	Secret string `json:"secret,omitempty" minLength:"1" doc:"Generated when left out."`
	Grace  string `json:"grace,omitempty" example:"24h" doc:"How long the old key keeps working. By default it is revoked at once."`
}

// KeyPath names a key in a URL.
type KeyPath struct {
	ID string `path:"id"`
}

type keyCreation struct{ Body NewKey }

type keyRotation struct {
	KeyPath
	Body *Rotation
}

type keyFilter struct {
	Account string `query:"account"`
	Paging
}

func (p Part) mountKeys(a huma.API) {
	const maxBody = 16 << 10
	tags := []string{"keys"}
	registerStore(a, huma.Operation{
		OperationID: "create-key", Method: http.MethodPost, Path: "/v1/keys", Tags: tags, MaxBodyBytes: maxBody, Summary: "Create a key",
		Description: "A secret that the account already has gives the existing key. Another account's, or a revoked one, gives 409.",
	}, p.createKey)
	huma.Register(a, huma.Operation{
		OperationID: "list-keys", Method: http.MethodGet, Path: "/v1/keys", Tags: tags, Summary: "List keys in order of id",
	}, p.listKeys)
	huma.Register(a, huma.Operation{
		OperationID: "revoke-key", Method: http.MethodDelete, Path: "/v1/keys/{id}", Tags: tags, Summary: "Revoke a key for good",
	}, p.revokeKey)
	huma.Register(a, huma.Operation{
		OperationID: "rotate-key", Method: http.MethodPost, Path: "/v1/keys/{id}/rotate", Tags: tags, MaxBodyBytes: maxBody,
		DefaultStatus: http.StatusCreated, Summary: "Replace a key", Description: "The new key shares the old one's per-key limits.",
	}, p.rotateKey)
}

func (p Part) createKey(ctx context.Context, in *keyCreation) (*stored[IssuedKey], error) {
	k, created, err := p.Registry.CreateKey(ctx, accounts.NewKey(in.Body))
	return store(IssuedKey{keyOf(k.Key), k.Secret}, created), api.RegistryError(err)
}

func (p Part) listKeys(ctx context.Context, in *keyFilter) (*api.Reply[KeyPage], error) {
	list, more, err := p.Registry.ListKeys(ctx, in.Account, in.After, in.Limit)
	page := KeyPage{Keys: []Key{}}
	for _, k := range list {
		page.Keys = append(page.Keys, keyOf(k))
	}
	if more {
		page.Next = list[len(list)-1].ID
	}
	return api.ReplyWith(page), api.RegistryError(err)
}

func (p Part) revokeKey(ctx context.Context, in *KeyPath) (*struct{}, error) {
	return nil, api.RegistryError(p.Registry.RevokeKey(ctx, in.ID))
}

func (p Part) rotateKey(ctx context.Context, in *keyRotation) (*api.Reply[IssuedKey], error) {
	var rotation Rotation
	if in.Body != nil {
		rotation = *in.Body
	}
	grace, err := time.ParseDuration(cmp.Or(rotation.Grace, "0"))
	if err != nil {
		return nil, huma.Error422UnprocessableEntity("grace is not a duration such as 15m or 72h")
	}
	k, err := p.Registry.RotateKey(ctx, in.ID, rotation.Secret, grace)
	return api.ReplyWith(IssuedKey{keyOf(k.Key), k.Secret}), api.RegistryError(err)
}

func keyOf(k accounts.Key) Key {
	key := Key{ID: k.ID, Account: k.Account, Subject: k.Subject, Status: "active", Created: k.Created, Ends: k.Expires}
	switch {
	case !k.Revoked.IsZero():
		key.Status, key.Ends = "revoked", k.Revoked
	case !k.Active(time.Now()):
		key.Status = "expired"
	case !k.Expires.IsZero():
		key.Status = "expiring"
	}
	return key
}
