INSERT INTO usage_quarters
    (start, account, key, plan, route, method, call, status, limit_name, shadow, requests, refused, cu, events)
SELECT quarter, account, key, plan, route, method, call, status, limit_name, shadow,
    {{range .}}sum({{.}}), {{end}}count()
FROM events
WHERE quarter IN {starts:Array(UInt32)}
GROUP BY ALL
