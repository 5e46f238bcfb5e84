version: 2
project_name: weir

# Go stamps each program with the tag, which --version prints.
builds:
  - &program
    id: weir
    binary: weir
    main: ./cmd/weir
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: [-s -w]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - {<<: *program, id: enforcer, binary: enforcer, main: ./cmd/enforcer}
  - {<<: *program, id: ingest, binary: ingest, main: ./cmd/ingest}
  - {<<: *program, id: query, binary: query, main: ./cmd/query}

archives:
  - formats: [tar.gz]
    files: [LICENSE, README*, docs/*.md, examples/*.yaml]

checksum:
  name_template: checksums.txt

release:
  draft: true
