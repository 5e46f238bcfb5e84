{{- /* Facts are raw events in the columns of their rollup. Each statement ends in a WHERE that its user extends. */ -}}

{{define "standing"}}quarter AS start, time, account, toUInt64(void = '') AS events, 2 - events AS changes{{end}}

{{define "request dimensions"}}key, plan, route, method, call, status, limit_name{{end}}

{{define "request facts"}}
    SELECT {{template "standing"}}, {{template "request dimensions"}}, shadow, duration_us,
        events * (outcome = 0) AS requests, events * (outcome = 1) AS refused, toInt128(if(billed AND void = '', cu, 0)) AS cu
    FROM events
    WHERE true
{{- end}}

{{- /* Most numbers are small and whole. Those are spared the pattern, and the slow reading of a decimal. */ -}}
{{define "whole"}}if(length({{.}}) < 19, toUInt64OrZero({{.}}), 0){{end}}

{{define "meter facts"}}
    SELECT {{template "standing"}}, {{if eq .View "events"}}{{template "request dimensions"}},{{end}}
        '{{.Name}}' AS meter, CAST([{{join .Groups}}], 'Array(String)') AS groups,
        {{if .Member}}{{.Member}}{{else}}''{{end}} AS member,
        {{if .Number -}}
            if({{template "whole" .Number}} > 0, toDecimal256({{template "whole" .Number}}, 30), toDecimal256OrZero({{.Number}}, 30))
        {{- else}}toDecimal256(1, 30){{end}} AS amount,
        {{if .Latest -}}
            bitShiftLeft(toUInt128(toUnixTimestamp64Nano(time)), 64) + (bitShiftLeft(batch, 16) + position)
        {{- else}}toUInt128(0){{end}} AS turn
    FROM {{.View}}
    WHERE {{range .Conditions}}{{.}} AND {{end}}
        {{- if .Number}}({{template "whole" .Number}} > 0 OR match({{.Number}}, {{.Pattern}}) AND abs(toFloat64OrZero({{.Number}})) <= 1e30)
        {{- else if .Member}}member != ''
        {{- else}}true{{end}}
{{- end}}

{{- /* The facts of the days in "starts", from the quarter hours' rollup. */ -}}
{{define "quarter facts"}}
    SELECT *, bitAnd(version, bitShiftLeft(toUInt64(1), 48) - 1) AS changes
    FROM {{.Quarters.Name}} FINAL
    WHERE {{.Scope}} AND toStartOfDay(start) IN {starts:Array(UInt32)}
{{- end}}
