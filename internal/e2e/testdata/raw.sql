SELECT account AS Account, toInt64(intDiv(toUnixTimestamp(time), 900) * 900) AS Start,
    toInt64(countIf(outcome = 0)) AS Requests, toInt64(countIf(outcome = 1)) AS Refused, toInt64(sum(cu)) AS CU
FROM %s
GROUP BY ALL
