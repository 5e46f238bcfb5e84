http:
  routers:
    api:
      rule: PathPrefix(`/`)
      priority: 1
      middlewares: [weir-token, weir]
      service: api
    # List here the routes that have jsonrpc, or a limit by json:. Traefik buffers their bodies.
    api-with-body:
      rule: Path(`/rpc`)
      middlewares: [body-limit, weir-token, weir-with-body]
      service: api

  middlewares:
    weir-token:
      headers:
        customRequestHeaders:
          Weir-Token: {{ env "WEIR_CHECK_TOKEN" | quote }}
        customResponseHeaders:
          Weir-Cost: ""
    weir:
      forwardAuth:
        address: http://127.0.0.1:8081/v1/forward-auth/traefik?strips=Authorization,X-API-Key
        trustForwardHeader: false
        maxResponseBodySize: 1048576
        # The upstream gets these from Weir alone. They include the headers that hold keys, as listed in strips=.
        authResponseHeadersRegex: &from-weir (?i)^(Weir[-_].*|Authorization|X-API-Key)$
    weir-with-body:
      forwardAuth:
        address: http://127.0.0.1:8081/v1/forward-auth/traefik-body?strips=Authorization,X-API-Key
        trustForwardHeader: false
        maxResponseBodySize: 1048576
        authResponseHeadersRegex: *from-weir
        forwardBody: true
        maxBodySize: &most 1048576
    # Without this, forwardAuth would answer a larger body with 401.
    body-limit:
      buffering:
        maxRequestBodyBytes: *most

  services:
    api:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
