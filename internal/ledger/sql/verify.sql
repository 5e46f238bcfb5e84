{{- define "buckets"}}toStartOfDay(start) IN {days:Array(UInt32)} AND start NOT IN {dirty:Array(UInt32)}{{end -}}

SELECT bucket, account, toString(tuple({{join .Keys}})), anyIf(text, is_raw) AS raw, anyIf(text, NOT is_raw) AS rolled
FROM (
    SELECT true AS is_raw, {{.Bucket}} AS bucket, {{join .Keys}},
        concatWithSeparator(' '{{range .Measures}}, '{{.Name}}=' || toString({{.Fold}}){{end}}) AS text
    FROM ({{.Rollup.Facts}} AND quarter IN {quarters:Array(UInt32)})
    GROUP BY bucket, {{join .Keys}}
    HAVING sum(events) > 0
    UNION ALL
    SELECT false, start, {{join .Keys}}, concatWithSeparator(' '{{range .Measures}}, '{{.Name}}=' || toString({{.Name}}){{end}})
    FROM {{.Name}} FINAL
    WHERE {{.Rollup.Scope}} AND {{template "buckets"}} AND (false{{range .Measures}} OR {{.Name}} != 0{{end}})
)
GROUP BY bucket, {{join .Keys}}
HAVING raw != rolled
ORDER BY bucket, {{join .Keys}}
LIMIT {limit:UInt32}
