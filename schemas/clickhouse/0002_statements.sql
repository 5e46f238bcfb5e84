-- A copy of the closings in JetStream, where each was decided. Copying one again writes the same rows.
CREATE TABLE IF NOT EXISTS statements (
    account      String CODEC(ZSTD(1)),
    period_start DateTime('UTC'),
    period_end   DateTime('UTC'),
    from_events  Bool COMMENT 'the account was not registered',
    closing      UInt64,
    position     UInt32,
    body         String COMMENT 'JSON, with a version' CODEC(ZSTD(3)),

    INDEX by_closing closing TYPE minmax GRANULARITY 1
)
ENGINE = {{.Replicated}}ReplacingMergeTree
ORDER BY (account, period_start)
SETTINGS {{.Durable}}, index_granularity = 1024;
