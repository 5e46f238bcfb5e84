# After an edit: docker compose run --rm policy
plans:
  trial:
    limits:
      - {name: burst, requests: 10, per: 10s, by: key}
      - {name: monthly, requests: 10000, per: month}
