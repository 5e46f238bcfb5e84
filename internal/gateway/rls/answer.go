package rls

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/weirmeter/weir/internal/gateway"
	"github.com/weirmeter/weir/internal/problem"
)

func decide(ctx context.Context, g *gateway.Gateway, in *rlsv3.RateLimitRequest) *rlsv3.RateLimitResponse {
	var q gateway.Question
	var a gateway.Answer
	h := http.Header{}
	if p := ask(&q, in); p != nil {
		a = gateway.Answer{Status: p.Status, ContentType: problem.ContentType, Body: p.Body}
	} else {
		a = g.Decide(ctx, &q, h)
	}

	out := &rlsv3.RateLimitResponse{OverallCode: rlsv3.RateLimitResponse_OK}
	if a.Status != http.StatusOK {
		out.OverallCode, out.RawBody = rlsv3.RateLimitResponse_OVER_LIMIT, a.Body
		h.Set("Content-Type", a.ContentType)
		// Envoy answers 429 to all of these. Its local_reply_config can restore the status from here.
		out.DynamicMetadata = &structpb.Struct{Fields: map[string]*structpb.Value{"status": structpb.NewStringValue(strconv.Itoa(a.Status))}}
	}
	if a.Account != "" {
		out.RequestHeadersToAdd = []*corev3.HeaderValue{{Key: "weir-account", Value: a.Account}, {Key: "weir-key-id", Value: a.KeyID}}
	}
	out.ResponseHeadersToAdd = make([]*corev3.HeaderValue, 0, len(h))
	for name, values := range h {
		for _, value := range values {
			out.ResponseHeadersToAdd = append(out.ResponseHeadersToAdd, &corev3.HeaderValue{Key: strings.ToLower(name), Value: value})
		}
	}
	each := descriptorStatus(out.OverallCode, &a)
	for range in.GetDescriptors() {
		out.Statuses = append(out.Statuses, each)
	}
	return out
}

// descriptorStatus caps its figures, which are 32 bits wide. The headers have the true ones.
func descriptorStatus(code rlsv3.RateLimitResponse_Code, a *gateway.Answer) *rlsv3.RateLimitResponse_DescriptorStatus {
	out := &rlsv3.RateLimitResponse_DescriptorStatus{Code: code}
	if s := &a.Standing; s.Name != "" {
		out.CurrentLimit = &rlsv3.RateLimitResponse_RateLimit{Name: s.Name, RequestsPerUnit: uint32(min(s.Max, math.MaxUint32)), Unit: unit(s.Window)}
		out.LimitRemaining = uint32(min(max(s.Remaining, 0), math.MaxUint32))
		out.DurationUntilReset = durationpb.New((s.Reset + time.Second - 1).Truncate(time.Second)) // Envoy reads only the seconds
	}
	return out
}

// unit allows for a calendar's days and months, which vary in length.
func unit(window time.Duration) rlsv3.RateLimitResponse_RateLimit_Unit {
	const day = 24 * time.Hour
	switch {
	case window == time.Second:
		return rlsv3.RateLimitResponse_RateLimit_SECOND
	case window == time.Minute:
		return rlsv3.RateLimitResponse_RateLimit_MINUTE
	case window == time.Hour:
		return rlsv3.RateLimitResponse_RateLimit_HOUR
	case (window - day).Abs() <= time.Hour:
		return rlsv3.RateLimitResponse_RateLimit_DAY
	case window > 27*day && window < 32*day:
		return rlsv3.RateLimitResponse_RateLimit_MONTH
	}
	return rlsv3.RateLimitResponse_RateLimit_UNKNOWN
}
