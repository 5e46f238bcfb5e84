# An LLM API that streams. When a stream ends, the upstream reports its tokens in a trailer that the client never sees:
#   Weir-Cost: input=812, output=240, model="large"
meters:
  small_input: {event: request, sum: input, where: {model: small}, decimals: 0}
  small_output: {event: request, sum: output, where: {model: small}, decimals: 0}
  large_input: {event: request, sum: input, where: {model: large}, decimals: 0}
  large_output: {event: request, sum: output, where: {model: large}, decimals: 0}

plans:
  pay-as-you-go:
    limits:
      - {name: minute, requests: 600, per: 1m}
      - {name: streams, concurrent: 8, by: account} # also bounds how far the cap can be passed
      - {name: large-output, meter: large_output, max: 50_000_000, per: month}
      - {name: cap, spend: 100} # each account can have its own, as an override
    price:
      currency: USD
      charges:
        - {meter: small_input, unit: 0.0000002}
        - {meter: small_output, unit: 0.0000008}
        - {meter: large_input, unit: 0.000003}
        - {meter: large_output, unit: 0.000015}

routes:
  - {match: POST /v1/chat/completions}
  - {match: GET /v1/models, exempt: true}

refusal:
  body:
    error:
      type: limit_reached
      code: ${name}
      message: The limit ${name} is reached. Try again in ${retry_after} seconds.
