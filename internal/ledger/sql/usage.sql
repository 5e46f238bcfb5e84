{{- /* The template's values are the package's own names. What a user wrote arrives as parameters. */ -}}

{{- define "groups"}}{{range $i, $_ := .Groups}}, g{{$i}}{{end}}{{end}}

{{- define "sources"}}
    {{- range $n, $source := .Sources}}{{if $n}} UNION ALL {{end}}
    SELECT toUInt32({{if eq .Level "raw"}}time{{else}}start{{end}}) AS second, {{$.Columns}}
        {{- range $i, $column := $.Groups}}, {{$column}} AS g{{$i}}{{end}}
    FROM {{if eq .Level "raw" -}}
        ({{.From}} AND quarter IN {raw:Array(UInt32)}
            AND time >= fromUnixTimestamp64Nano({from:Int64}) AND time < fromUnixTimestamp64Nano({to:Int64}))
    {{- else}}{{.From}} FINAL{{end}}
    {{if $.PerShadow}}ARRAY JOIN shadow AS shadow_name{{end}}
    WHERE {{range $.Conditions}}{{.}} AND {{end}}
    {{- if eq .Level "raw"}}true
    {{- else if eq .Level "quarter"}}
        {{$.Scope}} AND toStartOfDay(start) IN {quarter_days:Array(UInt32)} AND start IN {quarters:Array(UInt32)}
    {{- else}}
        {{$.Scope}} AND start IN {days:Array(UInt32)}
    {{- end}}
    {{- end}}
{{- end}}

{{- define "having"}}{{if not .KeepZero}}HAVING {{.Total}} != 0{{end}}{{end}}

SELECT roundDown(second, {windows:Array(UInt32)}) AS window_start, toString({{.Total}}) {{- template "groups" .}}
FROM ({{template "sources" .}})
{{if and .Top .Windowed -}}
WHERE (0{{template "groups" .}}) IN (
    SELECT 0{{template "groups" .}} FROM ({{template "sources" .}})
    GROUP BY ALL {{template "having" .}}
    ORDER BY {{.Total}} DESC{{template "groups" .}}
    LIMIT {{.Top}}
)
{{else if .After -}}
WHERE (window_start, [''{{template "groups" .}}]) > {{.After}}
{{end -}}
GROUP BY window_start{{template "groups" .}}
{{template "having" .}}
ORDER BY window_start{{if .Top}}, {{.Total}} DESC{{end}}{{template "groups" .}}
LIMIT {limit:UInt32}
