package api

// A Reply is an operation's answer when it is only a body.
type Reply[T any] struct{ Body T }

// ReplyWith wraps body.
func ReplyWith[T any](body T) *Reply[T] { return &Reply[T]{body} }
