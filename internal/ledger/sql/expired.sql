SELECT toYYYYMM(quarter) AS month, count()
FROM {{.Table}}
WHERE month IN (
    SELECT toYYYYMM(start) FROM seals WHERE rollup = '{{.Rollup}}' AND level = 'month' AND sealed <= now() - {delay:UInt32}
)
GROUP BY month
