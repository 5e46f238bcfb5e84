plans:
  free:
    limits:
      - {name: minute, cu: 6, per: 1m}
