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
    events   UInt64 CODEC(T64, ZSTD(1)),
    version  UInt64 CODEC(Delta, ZSTD(1))
{{- end}}

{{define "usage"}}(
    start      DateTime('UTC') CODEC(ZSTD(3)),
    account    String CODEC(ZSTD(3)),
    key        String CODEC(ZSTD(3)),
    {{- template "dimensions"}},
    {{- template "measures"}}
)
ENGINE = {{.Replicated}}ReplacingMergeTree(version)
PARTITION BY toYYYYMM(start)
{{- end}}

{{define "meter"}}(
    meter   LowCardinality(String) COMMENT 'a hash of the definition' CODEC(ZSTD(1)),
    start   DateTime('UTC') CODEC(ZSTD(3)),
    account String CODEC(ZSTD(3)),
    groups  Array(String) CODEC(ZSTD(1)),
    member  String COMMENT 'one value of a unique meter' CODEC(ZSTD(1)),
    amount  Decimal256(30) CODEC(ZSTD(1)),
    turn    UInt128 COMMENT 'orders the values of a latest meter' CODEC(ZSTD(1)),
    events  UInt64 CODEC(T64, ZSTD(1)),
    version UInt64 CODEC(Delta, ZSTD(1))
)
ENGINE = {{.Replicated}}ReplacingMergeTree(version)
PARTITION BY toYYYYMM(start)
{{- end}}

{{- /* A projection is part of the rows' own data part, so no crash can leave the two apart. */ -}}
{{define "fingerprints"}}PROJECTION fingerprints (
        SELECT quarter, sum(cityHash64(boot, batch, position, void)), count() GROUP BY quarter
    )
{{- end}}

{{- /* A merge costs more than the insert did, so each takes many parts and a row goes through few. It merges the
       projections too, and does not rebuild them: they then still hold the rows that it dropped, which neither use minds. */ -}}
{{define "raw"}}
ENGINE = {{.Replicated}}ReplacingMergeTree(precedence)
PARTITION BY toYYYYMM(quarter)
ORDER BY (quarter, time, boot, batch, position)
SETTINGS {{.Durable}}, deduplicate_merge_projection_mode = 'ignore', auto_statistics_types = '', min_level_for_wide_part = 1,
    merge_selector_base = 24, min_parts_to_merge_at_once = 16, max_parts_to_merge_at_once = 32,
    vertical_merge_algorithm_min_columns_to_activate = 1
{{- end}}

-- Every delivery of every request. A void adds a copy of the row that names it and takes precedence. Among other
-- copies, the one that the log stored first does.
-- Count through the view "events": a repeat stays here until a merge drops it.
CREATE TABLE IF NOT EXISTS event_rows (
    quarter       DateTime('UTC') MATERIALIZED toStartOfFifteenMinutes(time) CODEC(ZSTD(1)),
    time          DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)),
    boot          UInt64 CODEC(ZSTD(1)),
    batch         UInt64 CODEC(Delta, ZSTD(1)),
    position      UInt16 CODEC(T64, ZSTD(1)),
    account       String CODEC(ZSTD(3)),
    key           String {{template "id"}},
    {{- template "dimensions"}},
    outcome       UInt8 COMMENT '0 admitted, 1 refused, 2 rejected, 3 continued' CODEC(ZSTD(1)),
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
    void          LowCardinality(String) COMMENT 'the id of the void that cancelled the event' CODEC(ZSTD(1)),
    precedence    UInt64 DEFAULT 1099511627775 CODEC(Delta, ZSTD(1)),

    INDEX by_request_id request_id TYPE bloom_filter(0.001) GRANULARITY 8,
    {{template "fingerprints"}}
)
{{- template "raw" .}}, min_compress_block_size = 1048576;

CREATE VIEW IF NOT EXISTS events AS SELECT quarter, * FROM event_rows FINAL;

-- The outside events that were kept. Count through the view "outside_events".
CREATE TABLE IF NOT EXISTS outside_rows (
    quarter     DateTime('UTC') MATERIALIZED toStartOfFifteenMinutes(time) CODEC(ZSTD(1)),
    time        DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)),
    boot        UInt64 CODEC(ZSTD(1)),
    batch       UInt64 CODEC(Delta, LZ4),
    position    UInt16 CODEC(LZ4),
    digest      UInt64 COMMENT 'with digest_rest, a hash of source and id' CODEC(NONE),
    digest_rest UInt64 CODEC(NONE),
    source      String CODEC(ZSTD(1)),
    id          String CODEC(ZSTD(1)),
    type        LowCardinality(String) CODEC(ZSTD(1)),
    account     String CODEC(ZSTD(1)),
    received    DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)),
    field_name  Array(LowCardinality(String)) CODEC(ZSTD(1)),
    field_value Array(String) CODEC(ZSTD(1)),
    void        LowCardinality(String) CODEC(ZSTD(1)),
    precedence  UInt64 CODEC(ZSTD(1)),

    INDEX by_batch (boot, batch) TYPE minmax GRANULARITY 1,
    PROJECTION digests (SELECT digest, digest_rest, time ORDER BY digest),
    {{template "fingerprints"}}
)
{{- template "raw" .}};

CREATE VIEW IF NOT EXISTS outside_events AS SELECT quarter, * FROM outside_rows FINAL;

-- The trail of voids. Each names one outside event, or an account and a range.
CREATE TABLE IF NOT EXISTS voids (
    id       String,
    reason   String,
    source   String,
    event    String,
    account  String,
    type     String,
    since    DateTime64(9, 'UTC'),
    until    DateTime64(9, 'UTC'),
    made     DateTime64(9, 'UTC'),
    events   UInt64
)
ENGINE = {{.Replicated}}ReplacingMergeTree
ORDER BY id
SETTINGS {{.Durable}};

-- Rollups hold absolute values. A row's version is the generation, above the number of events and voids that went into
-- it. That only grows, so a recomputation that lands late cannot replace a newer one.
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
ENGINE = {{.Replicated}}ReplacingMergeTree(version)
PARTITION BY toYYYYMM(start)
ORDER BY (start, account, plan)
SETTINGS {{.Durable}}, {{template "settle"}};

CREATE TABLE IF NOT EXISTS meter_quarters {{template "meter" .}}
PRIMARY KEY (meter, toStartOfDay(start), account)
ORDER BY (meter, toStartOfDay(start), account, groups, member, start)
SETTINGS {{.Durable}}, {{template "settle"}};

CREATE TABLE IF NOT EXISTS meter_days {{template "meter" .}}
PRIMARY KEY (meter, account, start)
ORDER BY (meter, account, start, groups, member)
SETTINGS {{.Durable}}, {{template "settle"}};

-- A seal says that a rollup's bucket holds every event of the rows with this fingerprint. That never stops being true.
-- A month's seal says that the rollup is frozen there.
CREATE TABLE IF NOT EXISTS seals (
    rollup      LowCardinality(String),
    level       LowCardinality(String) COMMENT 'quarter, day or month',
    start       DateTime('UTC'),
    fingerprint UInt64,
    sealed      DateTime('UTC') DEFAULT now()
)
ENGINE = {{.Replicated}}ReplacingMergeTree
ORDER BY (rollup, level, start)
SETTINGS {{.Durable}};

-- A rebuild starts a generation, whose rows replace all that went before.
CREATE TABLE IF NOT EXISTS generations (
    generation UInt64,
    started    DateTime('UTC') DEFAULT now()
)
ENGINE = {{.Replicated}}ReplacingMergeTree
ORDER BY generation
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
