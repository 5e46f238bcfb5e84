package rls_test

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	bootstrapv3 "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/header_mutation/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ratelimit/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	managerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/wrapperspb"
	"sigs.k8s.io/yaml"

	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/gateway/gatewaytest"
	"github.com/weirmeter/weir/internal/gateway/rls"
)

const (
	token = "t0ken"
	rules = `
plans: {p: {}}
routes:
  - {match: /cu, cu: 2, limits: [{name: cu, cu: 10, per: 1h}]}
  - {match: /vast, limits: [{name: vast, requests: 10000000000, per: 1s}]}
  - {match: /tenant, limits: [{name: tenant, requests: 1, per: 1h, by: "header:X-Tenant"}]}
  - {match: /one, limits: [{name: one, concurrent: 1}]}
  - {match: POST /rpc, jsonrpc: {dear: 7}}
`
)

func start(t testing.TB, policy string) (*gatewaytest.Edge, rlsv3.RateLimitServiceClient) {
	e := gatewaytest.Start(t, policy, token)
	conn, err := grpc.NewClient(e.RLS, grpc.WithTransportCredentials(insecure.NewCredentials()))
	expect.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return e, rlsv3.NewRateLimitServiceClient(conn)
}

// request has one descriptor, of "key=value" entries.
func request(entries ...string) *rlsv3.RateLimitRequest {
	d := new(commonv3.RateLimitDescriptor)
	for _, entry := range append(entries, "method=POST", "remote_address=192.0.2.1") {
		key, value, _ := strings.Cut(entry, "=")
		d.Entries = append(d.Entries, &commonv3.RateLimitDescriptor_Entry{Key: key, Value: value})
	}
	return &rlsv3.RateLimitRequest{Domain: "weir", Descriptors: []*commonv3.RateLimitDescriptor{d}}
}

const bearer = "header:authorization=Bearer " + gatewaytest.Secret

func byName(headers []*corev3.HeaderValue) map[string]string {
	values := map[string]string{}
	for _, h := range headers {
		values[h.Key] = h.Value
	}
	return values
}

func TestEnvoyIsAnswered(t *testing.T) {
	e, client := start(t, rules)
	ctx := metadata.AppendToOutgoingContext(t.Context(), "weir-token", token)
	// ask expects the status that Envoy is to send, or "" for a request that it is to forward.
	ask := func(in *rlsv3.RateLimitRequest, status, body string) *rlsv3.RateLimitResponse {
		t.Helper()
		out, err := client.ShouldRateLimit(ctx, in)
		expect.NoError(t, err)
		expect.NoError(t, out.ValidateAll())
		expect.Equal(t, "admitted", out.OverallCode == rlsv3.RateLimitResponse_OK, status == "")
		expect.Equal(t, "the status", out.GetDynamicMetadata().GetFields()["status"].GetStringValue(), status)
		expect.Equal(t, "the statuses", len(out.Statuses), len(in.Descriptors))
		expect.Contains(t, "the body", string(out.RawBody), body)
		return out
	}
	hits := func(all uint32, own *wrapperspb.UInt64Value) *rlsv3.RateLimitRequest {
		in := request("path=/cu", bearer)
		in.HitsAddend, in.Descriptors[0].HitsAddend = all, own
		return in
	}

	first := ask(hits(0, nil), "", "")
	expect.Equal(t, "for the upstream", fmt.Sprint(byName(first.RequestHeadersToAdd)), "map[weir-account:acme weir-key-id:"+e.KeyID+"]")
	expect.Equal(t, "the unit", first.Statuses[0].CurrentLimit.Unit, rlsv3.RateLimitResponse_RateLimit_HOUR)
	expect.Equal(t, "after one hit", byName(first.ResponseHeadersToAdd)["x-ratelimit-remaining"], "8")
	expect.Equal(t, "after a look", ask(hits(5, wrapperspb.UInt64(0)), "", "").Statuses[0].LimitRemaining, 8)
	expect.Equal(t, "after three hits", ask(hits(3, nil), "", "").Statuses[0].LimitRemaining, 2)
	ask(hits(0, wrapperspb.UInt64(math.MaxUint64)), "400", "hits cost more")
	twice := hits(9, wrapperspb.UInt64(1))
	twice.Descriptors = append(twice.Descriptors, twice.Descriptors[0])
	ask(twice, "", "")
	ask(hits(0, wrapperspb.UInt64(0)), "429", "cu")
	refused := byName(ask(hits(0, nil), "429", "cu").ResponseHeadersToAdd)
	if refused["retry-after"] == "" || refused["weir-request-id"] == "" || refused["content-type"] != "application/problem+json" {
		t.Errorf("the refusal's headers are %v", refused)
	}

	vast := ask(request("path=/vast", "key="+gatewaytest.Secret), "", "")
	expect.Equal(t, "remaining", vast.Statuses[0].LimitRemaining, math.MaxUint32)
	expect.Equal(t, "its header", byName(vast.ResponseHeadersToAdd)["x-ratelimit-remaining"], "9999999999")
	ask(request("path=/cu"), "401", "no API key")
	ask(request("path=/tenant", bearer), "501", "/tenant needs the header X-Tenant")
	ask(request("path=/tenant", bearer, "headers=x-tenant"), "", "")
	ask(request("path=/tenant", bearer, "header:x-tenant=a"), "", "")
	ask(request("path=/one", bearer), "501", "/one needs the end")
	ask(request("path=/rpc", bearer), "501", "POST /rpc needs the request's body")
	ask(request(bearer), "501", "needs the path")
	ask(request("pth=/cu"), "501", "pth")
	ask(request("path=/a", "path=/b"), "501", "different values")

	for _, wrong := range []string{"", "t0ke"} {
		_, err := client.ShouldRateLimit(metadata.AppendToOutgoingContext(t.Context(), "weir-token", wrong), hits(0, nil))
		expect.Equal(t, "with a wrong token", status.Code(err), codes.Unauthenticated)
	}
	expect.Equal(t, "the events", e.Ledger("/cu"), "200:2 200:2 200:6 400:0 401:0 429:0")
}

func TestALookAtAPlansLimitIsAtThePresent(t *testing.T) {
	_, client := start(t, "plans: {p: {limits: [{name: hour, requests: 5, per: 1h}]}}")
	ctx := metadata.AppendToOutgoingContext(t.Context(), "weir-token", token)
	for _, hits := range []uint64{1, 0, 0, 0} { // by the last, the caller is cached
		in := request("path=/", bearer)
		in.Descriptors[0].HitsAddend = wrapperspb.UInt64(hits)
		out, err := client.ShouldRateLimit(ctx, in)
		expect.NoError(t, err)
		expect.Equal(t, "remaining", out.Statuses[0].LimitRemaining, 4)
		expect.Equal(t, "the reset is within the window", out.Statuses[0].DurationUntilReset.AsDuration() <= time.Hour, true)
	}
}

func TestOnlyLoopbackNeedsNoToken(t *testing.T) {
	_, err := rls.Listen(":0", "", nil)
	expect.Contains(t, "the error", fmt.Sprint(err), "WEIR_CHECK_TOKEN")
}

func TestTheSampleConfigurationFitsEnvoysTypesAndWeir(t *testing.T) {
	text, err := os.ReadFile("../../../deploy/envoy/envoy.yaml")
	expect.NoError(t, err)
	text, err = yaml.YAMLToJSONStrict(text)
	expect.NoError(t, err)
	var bootstrap bootstrapv3.Bootstrap
	expect.NoError(t, protojson.Unmarshal(text, &bootstrap))
	expect.NoError(t, bootstrap.ValidateAll())
	var manager managerv3.HttpConnectionManager
	expect.NoError(t, bootstrap.StaticResources.Listeners[0].FilterChains[0].Filters[0].GetTypedConfig().UnmarshalTo(&manager))
	expect.NoError(t, manager.ValidateAll())
	for _, filter := range manager.HttpFilters {
		config, err := filter.GetTypedConfig().UnmarshalNew()
		expect.NoError(t, err)
		expect.NoError(t, config.(interface{ ValidateAll() error }).ValidateAll())
	}

	// The descriptor that its actions make of a request is one that Weir admits.
	sent := map[string]string{":method": "POST", ":path": "/cu", ":authority": "api.example", "x-api-key": gatewaytest.Secret}
	var entries []string
	for _, action := range manager.GetRouteConfig().VirtualHosts[0].RateLimits[0].Actions {
		if k := action.GetGenericKey(); k != nil {
			entries = append(entries, k.DescriptorKey+"="+k.DescriptorValue)
		} else if h := action.GetRequestHeaders(); h != nil && sent[h.HeaderName] != "" {
			entries = append(entries, h.DescriptorKey+"="+sent[h.HeaderName])
		} else if h != nil && !h.SkipIfAbsent {
			t.Errorf("a request with no %s would not be checked", h.HeaderName)
		}
	}
	_, client := start(t, rules)
	out, err := client.ShouldRateLimit(metadata.AppendToOutgoingContext(t.Context(), "weir-token", token), request(entries...))
	expect.NoError(t, err)
	expect.Equal(t, "the account", byName(out.RequestHeadersToAdd)["weir-account"], "acme")
}

// BenchmarkRLS runs the client and the server in one process, over loopback.
func BenchmarkRLS(b *testing.B) {
	_, client := start(b, rules)
	ctx, in := metadata.AppendToOutgoingContext(b.Context(), "weir-token", token), request("path=/vast", bearer)
	b.ReportAllocs()
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if out, err := client.ShouldRateLimit(ctx, in); out.GetOverallCode() != rlsv3.RateLimitResponse_OK {
				b.Error(out, err)
				return
			}
		}
	})
}
