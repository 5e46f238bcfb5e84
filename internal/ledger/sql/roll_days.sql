INSERT INTO usage_days
    (start, account, key, plan, route, method, call, status, limit_name, shadow, requests, refused, cu, events)
SELECT toStartOfDay(start), account, key, plan, route, method, call, status, limit_name, shadow,
    sum(requests), sum(refused), sum(cu), sum(events)
FROM usage_quarters FINAL
WHERE toStartOfDay(start) IN {starts:Array(UInt32)}
GROUP BY ALL
