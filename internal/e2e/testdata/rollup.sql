SELECT account AS Account, toInt64(start) AS Start,
    toInt64(sum(requests)) AS Requests, toInt64(sum(refused)) AS Refused, toInt64(sum(cu)) AS CU
FROM %s FINAL
GROUP BY ALL
