{{- define "void scope"}}
    quarter >= toStartOfFifteenMinutes(fromUnixTimestamp64Nano({from:Int64}, 'UTC'))
    AND quarter <= fromUnixTimestamp64Nano({to:Int64})
    AND time >= fromUnixTimestamp64Nano({from:Int64}) AND time < fromUnixTimestamp64Nano({to:Int64})
    AND {{.Condition}}
{{- end}}

{{- /* Every copy of a row has the same account, so that may be tested before FINAL. */ -}}
{{- define "void rows"}}{{.Table}} FINAL PREWHERE account = {{.Account}}{{end}}

{{- define "mark voided"}}
INSERT INTO {{.Table}}
SELECT * REPLACE ({{.ID}} AS void, {{.Precedence}} AS precedence)
FROM (SELECT * FROM {{template "void rows" .}} WHERE {{template "void scope" .}} AND void = '')
{{- end}}

{{- define "read voided"}}
SELECT {{.Columns}} FROM {{template "void rows" .}}
WHERE {{template "void scope" .}} AND void = {{.ID}}
ORDER BY quarter, time, boot, batch, position
{{- end}}

{{- define "list voids"}}
SELECT id, reason, source, event, account, type, since, until, made, events FROM voids FINAL
WHERE {{.}}
ORDER BY made DESC, id DESC
LIMIT {limit:UInt32}
{{- end}}

{{- define "voided account"}}SELECT account FROM {{.Table}} WHERE {{template "void scope" .}} LIMIT 1{{end}}
