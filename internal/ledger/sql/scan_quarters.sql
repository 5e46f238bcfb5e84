{{- define "quarter counts"}}
    SELECT quarter, count() AS held FROM {{.}} WHERE quarter >= {first:UInt32} AND quarter <= {last:UInt32} GROUP BY quarter
{{- end}}

SELECT toUInt32(quarter), sum(held)
FROM ({{template "quarter counts" "event_rows"}} UNION ALL {{template "quarter counts" "outside_rows"}})
GROUP BY quarter
ORDER BY quarter
