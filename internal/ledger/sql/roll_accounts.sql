INSERT INTO account_days (start, account, plan, requests, refused, cu, events)
SELECT toStartOfDay(start), account, plan, sum(requests), sum(refused), sum(cu), sum(events)
FROM usage_quarters FINAL
WHERE toStartOfDay(start) IN {starts:Array(UInt32)}
GROUP BY ALL
