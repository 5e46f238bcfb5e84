{{- /* The template's values are the package's own names. What a user wrote arrives as parameters. */ -}}

{{- define "source"}}
    SELECT toUInt32({{.Time}}) AS second, {{.Amount}} AS amount
        {{- range $i, $column := .Groups}}, {{$column}} AS g{{$i}}{{end}}
    FROM {{.From}} {{if .PerShadow}}ARRAY JOIN shadow AS shadow_name{{end}}
    WHERE {{range $i, $column := .Filters}}{{$column}} IN {filter{{$i}}:Array(String)} AND {{end}}
    {{- if eq .From "events"}}
        quarter IN {raw:Array(UInt32)}
        AND time >= fromUnixTimestamp64Nano({from:Int64}) AND time < fromUnixTimestamp64Nano({to:Int64})
    {{- else if eq .From "usage_quarters FINAL"}}
        toStartOfDay(start) IN {quarter_days:Array(UInt32)} AND start IN {quarters:Array(UInt32)}
    {{- else}}
        start IN {days:Array(UInt32)}
    {{- end}}
{{- end}}

SELECT roundDown(second, {windows:Array(UInt32)}) AS window_start, toString(sum(amount)) AS total
    {{- range $i, $_ := (index . 0).Groups}}, g{{$i}}{{end}}
FROM (
    {{- range $i, $source := .}}{{if $i}} UNION ALL {{end}}{{template "source" $source}}{{end}}
)
GROUP BY ALL
HAVING sum(amount) != 0
ORDER BY window_start {{- range $i, $_ := (index . 0).Groups}}, g{{$i}}{{end}}
LIMIT {limit:UInt32}
