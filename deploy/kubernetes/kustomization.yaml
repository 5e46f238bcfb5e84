# docs/operations.md says what these need: an image, NATS, ClickHouse and the secret "weir".
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [enforcer.yaml, ingest.yaml, query.yaml]
images:
  - {name: weir, newName: registry.example.com/weir, newTag: your-tag}
