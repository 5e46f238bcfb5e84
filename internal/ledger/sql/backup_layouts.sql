SELECT table, groupArray(name), groupArray(type)
FROM system.columns
WHERE database = currentDatabase() AND default_kind IN ('', 'DEFAULT') AND table != 'migrations'
    AND table IN (SELECT name FROM system.tables WHERE database = currentDatabase() AND engine LIKE '%MergeTree')
GROUP BY table
ORDER BY table
