package payload

import (
	"errors"
	"fmt"
)

// Calls passes the method of each JSON-RPC call in body to visit, and reports whether the body is a batch. A call with
// no method has an empty one. The method's bytes last only until visit returns. After an error, discard what was visited.
func Calls(body []byte, visit func(method []byte)) (batch bool, err error) {
	r, err := open(body)
	if err != nil {
		return false, err
	}
	defer r.release()
	if batch = r.dec.PeekKind() == '['; batch {
		err = r.batch(visit)
	} else {
		err = r.call(visit)
	}
	if err != nil {
		return batch, err
	}
	return batch, r.end()
}

func (r *reader) batch(visit func(method []byte)) error {
	if err := r.token(); err != nil {
		return err
	}
	calls := 0
	for r.dec.PeekKind() != ']' {
		if calls++; calls > MaxCalls {
			return fmt.Errorf("%w: split the batch into at most %d calls", ErrTooLarge, MaxCalls)
		}
		if err := r.call(visit); err != nil {
			return fmt.Errorf("call %d: %w", calls, err)
		}
	}
	if calls == 0 {
		return errors.New("the batch has no calls")
	}
	return r.token()
}

func (r *reader) call(visit func(method []byte)) error {
	if r.dec.PeekKind() != '{' {
		return r.unexpected("a JSON-RPC call must be an object")
	}
	visited := false
	err := r.member("method", func() error {
		if r.dec.PeekKind() != '"' {
			return r.unexpected(`"method" must be a string`)
		}
		method, err := r.value("method")
		if err == nil {
			visited = true
			visit(method)
		}
		return err
	})
	if err == nil && !visited {
		visit(nil)
	}
	return err
}
