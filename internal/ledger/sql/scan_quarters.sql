SELECT toUInt32(quarter), count()
FROM event_rows
WHERE quarter >= {first:UInt32} AND quarter <= {last:UInt32}
GROUP BY quarter
ORDER BY quarter
