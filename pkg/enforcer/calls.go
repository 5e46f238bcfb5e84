package enforcer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/problem"
)

// JSON-RPC error codes. EIP-1474 made -32005 the usual one for a limit.
const (
	codeInvalidRequest = -32600
	codeInternal       = -32603
	codeLimitExceeded  = -32005
)

// maxAnswered is the largest batch whose calls each get an error. A larger one gets a single error, with no id.
const maxAnswered = 10_000

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    struct {
		Status     int    `json:"status"`
		Limit      string `json:"limit,omitempty"`
		RetryAfter int64  `json:"retry_after,omitempty"`
	} `json:"data"`
}

// decideCall takes one message on a socket through the same steps as a request, under the policy now in force.
func (s *socket) decideCall(message []byte) (pass bool, answer []byte, err error) {
	c := s.exchange.enforcer.decider.Begin()
	c.Request = *s.calls
	p := c.Route()
	if p == nil && c.Match.Exempt {
		c.Release()
		return true, nil, nil
	}
	if p == nil {
		p = s.who.present(context.Background(), c)
	}
	if p == nil {
		p = c.Price(message, decide.Pricing{})
	}
	if p == nil {
		pass, p = c.Admit()
	}
	if pass {
		// Weir does not pair the server's messages with calls, so a call is billed as it passes.
		response := new(decide.Response)
		response.SetStatus(http.StatusOK)
		c.Open(response)
		c.Finish()
		return true, nil, nil
	}
	defer c.Release()
	if p != nil {
		if c.Reject(p); p.Status == http.StatusUnauthorized {
			return false, nil, errors.New(p.Detail)
		}
	}
	return false, answerCalls(message, failureOf(c, p)), nil
}

func failureOf(c *decide.Check, p *problem.Problem) *rpcError {
	failure := &rpcError{Code: codeLimitExceeded}
	data := &failure.Data
	if p == nil {
		data.Status = http.StatusTooManyRequests
		data.Limit, data.RetryAfter = c.Refusal()
		failure.Message = fmt.Sprintf("The limit %q is reached. Try again in %d seconds.", data.Limit, data.RetryAfter)
		return failure
	}
	data.Status, failure.Message = p.Status, p.Detail
	switch {
	case p.Status == http.StatusBadRequest:
		failure.Code = codeInvalidRequest
	case p.Status >= http.StatusInternalServerError:
		failure.Code, data.RetryAfter = codeInternal, 1
	}
	return failure
}

// answerCalls returns the error for each call in message that has an id, or nil if all are notifications.
func answerCalls(message []byte, failure *rpcError) []byte {
	type call struct {
		ID json.RawMessage `json:"id"`
	}
	type reply struct {
		Version string `json:"jsonrpc"`
		call
		Error *rpcError `json:"error"`
	}
	var answer any = reply{Version: "2.0", Error: failure}
	var one call
	var batch []call
	switch {
	case json.Unmarshal(message, &one) == nil:
		if one.ID == nil && failure.Code != codeInvalidRequest {
			return nil
		}
		answer = reply{"2.0", one, failure}
	case failure.Code != codeInvalidRequest && json.Unmarshal(message, &batch) == nil && len(batch) <= maxAnswered:
		var replies []reply
		for _, one := range batch {
			if one.ID != nil {
				replies = append(replies, reply{"2.0", one, failure})
			}
		}
		if answer = replies; replies == nil {
			return nil
		}
	}
	out, _ := json.Marshal(answer) // the ids have just been read as JSON
	return out
}
