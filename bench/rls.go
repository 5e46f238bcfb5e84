package main

import (
	"runtime"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
)

// encoded passes messages through as bytes, so that the client costs both servers the same.
type encoded struct{}

func (encoded) Name() string                  { return "proto" }
func (encoded) Marshal(v any) ([]byte, error) { return *v.(*[]byte), nil }
func (encoded) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = append((*v.(*[]byte))[:0], data...)
	return nil
}

func textField(number protowire.Number, text string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), text))
}

func numberField(number protowire.Number, n uint64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), n))
}

// underGRPC calls from 64 goroutines over one connection, as an Envoy worker would.
func (r *run) underGRPC(name, address, method string, request func(key string) string, admitted func(answer string) bool) contender {
	conn := must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.ForceCodec(encoded{}))))
	r.atEnd(func() { ok(conn.Close()) })
	requests := make([][]byte, keyCount)
	for i := range requests {
		requests[i] = []byte(request(secret(i)))
	}
	return contender{name, func() float64 {
		return float64(time.Second) / spin(*turn, 64, func() func(int) {
			var answer []byte
			return func(i int) {
				if ok(conn.Invoke(r.ctx, method, &requests[i%keyCount], &answer)); !admitted(string(answer)) {
					panic(name + " answered " + string(answer))
				}
			}
		})
	}}
}

func rls(r *run) {
	defer runtime.KeepAlive(make([]byte, 64<<20)) // or the client's collector takes time from both servers
	address := freeAddress()
	w := r.weirUp("--rls", address)
	_, gubernator := r.gubernator()
	entry := func(key, value string) string { return textField(1, textField(1, key)+textField(2, value)) }
	s := contest(
		r.rested(w, r.underGRPC("Weir", address, "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit",
			func(key string) string {
				return textField(1, "api") + textField(2, entry("key", key)+entry("method", "GET")+entry("path", "/v1/things"))
			},
			func(answer string) bool { return strings.HasPrefix(answer, numberField(1, 1)) })), // overall_code: OK
		r.underGRPC("Gubernator", gubernator, "/pb.gubernator.V1/GetRateLimits",
			func(key string) string {
				return textField(1, textField(1, "minute")+textField(2, key)+numberField(3, 1)+numberField(4, roomy)+numberField(5, 60_000))
			},
			func(answer string) bool { return strings.HasPrefix(answer[2:], numberField(2, roomy)) }), // no status before the limit
	)
	report("RLS over gRPC", perSecond, s[0], s[1], 2)
}
