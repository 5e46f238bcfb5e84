# A blockchain node API with the key in the path: POST /v2/KEY. Customers buy compute units (CU) in advance.
identify: {key: "path:key"}

plans:
  # Credits alone: 402 until the first top-up, and whenever they run out.
  prepaid:
    prepaid: cu
    limits:
      - {name: throughput, cu: 5000, per: 1s, by: account}
  # A monthly quota, billed beyond what is included. Credits pay for what goes past the quota.
  growth:
    limits:
      - {name: monthly, cu: 400_000_000, per: month}
      - {name: throughput, cu: 10_000, per: 1s, by: account}
    price:
      currency: USD
      base: 49
      charges:
        - {meter: cu, included: 100_000_000, package: {size: 1_000_000, price: 0.40}}

routes:
  - match: POST /v2/{key}
    rewrite: /rpc # the node never sees the key
    cu: 20
    jsonrpc:
      eth_chainId: 0
      eth_blockNumber: 10
      eth_call: 26
      eth_getLogs: 60
