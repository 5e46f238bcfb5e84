# The demo's policy. Start your own from it: weir policy show > policy.yaml
plans:
  demo:
    limits:
      - {name: burst, requests: 5, per: 10s, by: key}
      - {name: daily, cu: 1000, per: day, by: account}

routes:
  - {match: GET /report, cu: 25}
