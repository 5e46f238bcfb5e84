{{- /* A migration is a Go template. Each statement ends a line with a semicolon, and is safe to run twice. */ -}}

{{- /* Random ids shrink only by repeating within a block, so theirs are large. Few queries read them. */ -}}
{{define "id"}}CODEC(ZSTD(3)) SETTINGS (min_compress_block_size = 8388608, max_compress_block_size = 8388608){{end}}

{{define "dimensions"}}
    plan       LowCardinality(String) CODEC(ZSTD(1)),
    route      LowCardinality(String) CODEC(ZSTD(1)),
    method     LowCardinality(String) CODEC(ZSTD(1)),
    call       LowCardinality(String) CODEC(ZSTD(1)),
    status     UInt16 CODEC(ZSTD(1)),
    limit_name LowCardinality(String) CODEC(ZSTD(1)),
    shadow     Array(LowCardinality(String)) CODEC(ZSTD(1))
{{- end}}

{{- /* A month that has gone quiet is merged into one part, which FINAL reads at no extra cost. */ -}}
{{define "settle"}}min_age_to_force_merge_seconds = 3600, min_age_to_force_merge_on_partition_only = 1{{end}}

{{define "measures"}}
    requests UInt64 CODEC(T64, ZSTD(1)),
    refused  UInt64 CODEC(T64, ZSTD(1)),
    cu       Int128 CODEC(ZSTD(3)),
    events   UInt64 CODEC(T64, ZSTD(1))
{{- end}}

{{define "usage"}}(
    start      DateTime('UTC') CODEC(ZSTD(3)),
    account    String CODEC(ZSTD(3)),
    key        String CODEC(ZSTD(3)),
    {{- template "dimensions"}},
    {{- template "measures"}}
)
ENGINE = {{.Replicated}}ReplacingMergeTree(events)
PARTITION BY toYYYYMM(start)
{{- end}}

-- Every delivery of every event. Count through the view "events": a repeat stays here until a merge drops it.
CREATE TABLE IF NOT EXISTS event_rows (
    quarter       DateTime('UTC') MATERIALIZED toStartOfFifteenMinutes(time) CODEC(ZSTD(1)),
    time          DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)),
    boot          UInt64 CODEC(ZSTD(1)),
    batch         UInt64 CODEC(Delta, ZSTD(1)),
    position      UInt16 CODEC(T64, ZSTD(1)),
    account       String CODEC(ZSTD(3)),
    key           String {{template "id"}},
    {{- template "dimensions"}},
    outcome       UInt8 COMMENT '0 admitted, 1 refused, 2 rejected' CODEC(ZSTD(1)),
    billed        Bool CODEC(ZSTD(1)),
    cu            Int64 CODEC(T64, ZSTD(1)),
    reserved      Int64 CODEC(T64, ZSTD(1)),
    throughput    Int64 CODEC(T64, ZSTD(1)),
    duration_us   Int64 CODEC(T64, ZSTD(1)),
    request_id    UInt64 CODEC(ZSTD(1)),
    ip            UInt64 {{template "id"}},
    person        UInt64 {{template "id"}},
    subject_by    Array(LowCardinality(String)) CODEC(ZSTD(1)),
    subject_hash  Array(UInt64) CODEC(ZSTD(1)),
    field_name    Array(LowCardinality(String)) CODEC(ZSTD(1)),
    field_value   Array(String) CODEC(ZSTD(1)),

    INDEX by_request_id request_id TYPE bloom_filter(0.001) GRANULARITY 8,
    -- A projection is part of the rows' own data part, so no crash can leave the two apart.
    PROJECTION fingerprints (
        SELECT quarter, sum(cityHash64(boot, batch, position)), count() GROUP BY quarter
    )
)
ENGINE = {{.Replicated}}ReplacingMergeTree
PARTITION BY toYYYYMM(quarter)
ORDER BY (quarter, time, boot, batch, position)
SETTINGS {{.Durable}}, deduplicate_merge_projection_mode = 'rebuild', min_compress_block_size = 1048576;

CREATE VIEW IF NOT EXISTS events AS SELECT quarter, * FROM event_rows FINAL;

-- Rollups hold absolute values. A row's version is the number of events in it, which only grows, so a recomputation
-- that lands late cannot replace a newer one.
CREATE TABLE IF NOT EXISTS usage_quarters {{template "usage" .}}
PRIMARY KEY (toStartOfDay(start), account)
ORDER BY (toStartOfDay(start), account, key, plan, route, method, call, status, limit_name, shadow, start)
SETTINGS {{.Durable}}, {{template "settle"}};

CREATE TABLE IF NOT EXISTS usage_days {{template "usage" .}}
PRIMARY KEY (account, start)
ORDER BY (account, start, key, plan, route, method, call, status, limit_name, shadow)
SETTINGS {{.Durable}}, {{template "settle"}};

CREATE TABLE IF NOT EXISTS account_days (
    start   DateTime('UTC') CODEC(ZSTD(1)),
    account String CODEC(ZSTD(1)),
    plan    LowCardinality(String) CODEC(ZSTD(1)),
    {{- template "measures"}}
)
ENGINE = {{.Replicated}}ReplacingMergeTree(events)
PARTITION BY toYYYYMM(start)
ORDER BY (start, account, plan)
SETTINGS {{.Durable}}, {{template "settle"}};

-- A seal says that a rollup's bucket holds every event of the rows with this fingerprint. That never stops being true.
CREATE TABLE IF NOT EXISTS seals (
    rollup      LowCardinality(String),
    start       DateTime('UTC'),
    fingerprint UInt64
)
ENGINE = {{.Replicated}}ReplacingMergeTree
ORDER BY (start, rollup)
SETTINGS {{.Durable}};

-- Messages of the log that the writer could not read, byte for byte.
CREATE TABLE IF NOT EXISTS unreadable_messages (
    log_seq   UInt64,
    message   String CODEC(ZSTD(1)),
    cause     String,
    set_aside DateTime('UTC') DEFAULT now()
)
ENGINE = {{.Replicated}}ReplacingMergeTree
ORDER BY (log_seq, sipHash128(message))
SETTINGS {{.Durable}};
