{{define "statements of accounts"}}
SELECT account, period_start, period_end, from_events, closing, position,
    {{if .}}if(period_start >= {since:UInt32}, body, ''){{else}}''{{end}}
FROM statements FINAL
WHERE account IN {accounts:Array(String)}
ORDER BY account, period_start
{{end}}

{{define "statements after"}}
SELECT account, period_start, period_end, from_events, closing, position, body
FROM statements
WHERE closing >= {closing:UInt64} AND closing <= {last:UInt64} AND (closing, position) > ({closing:UInt64}, {position:UInt32})
ORDER BY closing, position
LIMIT 1 BY closing, position
LIMIT {limit:UInt32}
{{end}}

{{- /* A replica that lags can hold a later closing and lack an earlier one. */ -}}
{{define "closings"}}
SELECT countIf(closing = n)
FROM (SELECT closing, row_number() OVER (ORDER BY closing) AS n FROM (SELECT DISTINCT closing FROM statements))
{{end}}

{{define "stated from events"}}
SELECT DISTINCT account FROM statements WHERE from_events AND period_end > {from:UInt32} AND period_start < {to:UInt32}
{{end}}

{{define "plan runs"}}
SELECT account, toString(plan), min(time) AS first, max(time)
FROM events
WHERE quarter >= toStartOfFifteenMinutes(toDateTime({from:UInt32})) AND time >= toDateTime({from:UInt32})
    AND quarter < {to:UInt32} AND time < toDateTime({to:UInt32})
    AND account IN {accounts:Array(String)} AND plan != '' AND outcome = 0 AND void = ''
GROUP BY account, plan, toStartOfDay(quarter)
ORDER BY account, first, plan
{{end}}
