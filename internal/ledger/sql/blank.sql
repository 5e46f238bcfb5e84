-- Replaces with zeros the rows that a rebuild did not write again, but for frozen ones.
INSERT INTO {{.Name}} (start, {{join .Keys}}, version)
SELECT start, {{join .Keys}}, bitShiftLeft({generation:UInt64}, 48)
FROM {{.Name}} FINAL
WHERE {{.Rollup.Scope}} AND bitShiftRight(version, 48) < {generation:UInt64}
    AND toYYYYMM(start) NOT IN (SELECT toYYYYMM(start) FROM seals WHERE rollup = '{{.Rollup.Raw.Rollup}}' AND level = 'month')
