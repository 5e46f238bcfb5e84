# Envoy in front of an API, asking Weir's rate limit service (--rls 127.0.0.1:8082) about each request. Set the three
# addresses and the token. See docs/gateways.md.
static_resources:
  listeners:
    - address:
        socket_address: {address: 127.0.0.1, port_value: 8000}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: api
                use_remote_address: true # or a client could name its own address
                common_http_protocol_options:
                  headers_with_underscores_action: DROP_HEADER
                route_config:
                  virtual_hosts:
                    - name: api
                      domains: ["*"]
                      request_headers_to_remove: [authorization, x-api-key] # the headers that hold keys, as in strips
                      response_headers_to_remove: [weir-cost]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: api}
                      rate_limits:
                        - actions:
                            - request_headers: {header_name: ":method", descriptor_key: method}
                            - request_headers: {header_name: ":path", descriptor_key: path}
                            - request_headers: {header_name: ":authority", descriptor_key: host}
                            - remote_address: {}
                            - generic_key: {descriptor_key: strips, descriptor_value: "authorization,x-api-key"}
                            # Add each header that the policy reads, here and below.
                            - generic_key: {descriptor_key: headers, descriptor_value: "authorization,x-api-key"}
                            # Without skip_if_absent, a request that lacks the header would not be checked at all.
                            - request_headers: {header_name: authorization, descriptor_key: "header:authorization", skip_if_absent: true}
                            - request_headers: {header_name: x-api-key, descriptor_key: "header:x-api-key", skip_if_absent: true}
                            - request_headers: {header_name: origin, descriptor_key: "header:origin", skip_if_absent: true}
                            - request_headers: {header_name: access-control-request-method, descriptor_key: "header:access-control-request-method", skip_if_absent: true}
                            - request_headers: {header_name: upgrade, descriptor_key: "header:upgrade", skip_if_absent: true}
                            - request_headers: {header_name: x-http-method-override, descriptor_key: "header:x-http-method-override", skip_if_absent: true}
                            - request_headers: {header_name: x-http-method, descriptor_key: "header:x-http-method", skip_if_absent: true}
                            - request_headers: {header_name: x-method-override, descriptor_key: "header:x-method-override", skip_if_absent: true}
                # The rate limit filter answers 429 to whatever is not admitted. These restore Weir's other statuses.
                local_reply_config:
                  mappers:
                    - status_code: 400
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher: {filter: envoy.filters.http.ratelimit, path: [{key: status}], value: {string_match: {exact: "400"}}}
                    - status_code: 401
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher: {filter: envoy.filters.http.ratelimit, path: [{key: status}], value: {string_match: {exact: "401"}}}
                    - status_code: 402
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher: {filter: envoy.filters.http.ratelimit, path: [{key: status}], value: {string_match: {exact: "402"}}}
                    - status_code: 501
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher: {filter: envoy.filters.http.ratelimit, path: [{key: status}], value: {string_match: {exact: "501"}}}
                    - status_code: 503
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher: {filter: envoy.filters.http.ratelimit, path: [{key: status}], value: {string_match: {exact: "503"}}}
                http_filters:
                  - name: envoy.filters.http.header_mutation
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                      mutations:
                        request_mutations: [{remove: weir-account}, {remove: weir-key-id}]
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: weir
                      timeout: 2s # a check may wait for a lease, or for a new key
                      failure_mode_deny: true
                      status_on_error: {code: ServiceUnavailable}
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service:
                          envoy_grpc: {cluster_name: weir}
                          initial_metadata: [{key: weir-token, value: ""}] # WEIR_CHECK_TOKEN
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: api
      load_assignment:
        cluster_name: api
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 3000}}}
    - name: weir
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
      load_assignment:
        cluster_name: weir
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8082}}}
