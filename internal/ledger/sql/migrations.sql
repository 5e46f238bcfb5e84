CREATE TABLE IF NOT EXISTS migrations (
    version UInt32,
    applied DateTime('UTC') DEFAULT now()
)
ENGINE = {{.Replicated}}ReplacingMergeTree
ORDER BY version
SETTINGS {{.Durable}}
