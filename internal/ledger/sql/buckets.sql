-- The first half must match the projection "fingerprints", or it reads every row.
SELECT '' AS rollup, quarter AS start, sum(cityHash64(boot, batch, position)) AS fingerprint, count() AS rows
FROM event_rows
WHERE quarter >= {from:UInt32} AND quarter < {to:UInt32}
GROUP BY quarter
UNION ALL
SELECT toString(rollup), start, fingerprint, 0
FROM seals
WHERE start >= {from:UInt32} AND start < {to:UInt32}
