{{- define "stored"}}
    toUnixTimestamp64Nano(time) AS nanos, boot, batch, position, account, field_name, field_value, toBool(void != ''),
    'request', toInt64(0), key, plan, route, method, call, status, limit_name, shadow,
    outcome, billed, cu, reserved, throughput, duration_us, request_id, ip, person, subject_by, subject_hash
{{- end}}

{{- define "scan page"}}
    WHERE quarter >= {first:UInt32} AND quarter <= {last:UInt32}
        AND time >= fromUnixTimestamp64Nano({time:Int64}) AND time < fromUnixTimestamp64Nano({to:Int64})
        AND (toUnixTimestamp64Nano(time), boot, batch, toUInt32(position)) >= ({time:Int64}, {boot:UInt64}, {batch:UInt64}, {position:UInt32})
        {{- if .Account}} AND account IN {accounts:Array(String)}{{end}}
    ORDER BY quarter, time, boot, batch, position
    LIMIT {limit:UInt32}
{{- end}}

SELECT * FROM (
    (SELECT {{template "stored"}} FROM events {{template "scan page" .}})
    UNION ALL
    (SELECT
        toUnixTimestamp64Nano(time), boot, batch, position, account, field_name, field_value, toBool(void != ''),
        type, toUnixTimestamp64Nano(received), '', '', '', '', '', 0, '', [], 0, false, 0, 0, 0, 0, 0, 0, 0, [], []
    FROM outside_events {{template "scan page" .}})
)
ORDER BY nanos, boot, batch, position
LIMIT {limit:UInt32}
