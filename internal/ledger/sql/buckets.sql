-- The first half must match the projection "fingerprints", or it reads every row.
SELECT '' AS owner, '' AS kind, quarter AS begins, sum(cityHash64(boot, batch, position, void)) AS print, count() AS rows
FROM {{.Raw.Table}}
WHERE quarter >= {from:UInt32} AND quarter < {to:UInt32}
GROUP BY quarter
UNION ALL
SELECT toString(rollup), toString(level), start, fingerprint, 0
FROM seals FINAL
WHERE rollup = '{{.Name}}' AND level != 'month' AND start >= {from:UInt32} AND start < {to:UInt32}
    OR rollup IN ('{{.Name}}', '{{.Raw.Rollup}}') AND level = 'month'
