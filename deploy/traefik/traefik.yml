# Traefik in front of an API, asking Weir about each request. Run it in this folder, with WEIR_CHECK_TOKEN in its
# environment. See docs/gateways.md.
global:
  checkNewVersion: false
  sendAnonymousUsage: false
entryPoints:
  web:
    address: 127.0.0.1:8000
providers:
  file:
    filename: weir.yml
