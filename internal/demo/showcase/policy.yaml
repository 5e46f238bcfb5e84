# A made-up document search API, for `weir demo`.
plans:
  free:
    limits:
      - {name: minute, requests: 10, per: 1m, window: fixed, by: account}
      - {name: daily, requests: 500, per: day}
  starter:
    limits:
      - {name: minute, requests: 30, per: 1m, window: fixed, by: account}
      - {name: monthly, cu: 500000, per: month}
      - {name: daily-trial, cu: 9000, per: day, shadow: true}
    price:
      currency: USD
      base: 49
      charges:
        - {meter: cu, included: 50000, package: {size: 10000, price: 2.50}}
  growth:
    limits:
      - {name: minute, requests: 100, per: 1m, window: fixed, by: account}
      - {name: monthly, cu: 5000000, per: month}
      - {name: minute-trial, requests: 60, per: 1m, window: fixed, by: account, shadow: true}
    price:
      currency: USD
      base: 299
      charges:
        - meter: cu
          included: 100000
          graduated: [{up_to: 200000, unit: 0.0004}, {up_to: 500000, unit: 0.0003}, {unit: 0.0002}]
        - {meter: requests, unit: 0.0001}

routes:
  - {match: GET /v1/search, cu: 5}
  - {match: "GET /v1/documents/{id}", cu: 1}
  - {match: POST /v1/documents, cu: 10}
  - {match: GET /v1/suggest, cu: 2}
  - {match: POST /v1/embeddings, cu: 25}
  - {match: POST /v1/exports, cu: 100}
