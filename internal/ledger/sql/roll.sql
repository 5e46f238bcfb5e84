INSERT INTO {{.Name}} (start, {{join .Keys}}, {{range .Measures}}{{.Name}}, {{end}}version)
SELECT {{.Bucket}} AS bucket, {{join .Keys}}, {{range .Measures}}{{.Fold}}, {{end}}
    bitShiftLeft({generation:UInt64}, 48) + sum(changes)
FROM (
    {{- if .Daily}}{{template "quarter facts" .Rollup}}
    {{- else}}{{.Rollup.Facts}} AND quarter IN {starts:Array(UInt32)}{{end}}
)
GROUP BY bucket, {{join .Keys}}
