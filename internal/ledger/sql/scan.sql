{{- define "stored"}}
    toUnixTimestamp64Nano(time), boot, batch, position, account, key, plan, route, method, call, status, limit_name, shadow,
    outcome, billed, cu, reserved, throughput, duration_us, request_id, ip, person,
    subject_by, subject_hash, field_name, field_value
{{- end}}

SELECT {{template "stored"}}
FROM events
WHERE quarter >= {first:UInt32} AND quarter <= {last:UInt32}
    AND time >= fromUnixTimestamp64Nano({time:Int64}) AND time < fromUnixTimestamp64Nano({to:Int64})
    AND (toUnixTimestamp64Nano(time), boot, batch, toUInt32(position)) >= ({time:Int64}, {boot:UInt64}, {batch:UInt64}, {position:UInt32})
    {{- if .Account}} AND account = {accounts:Array(String)}[1]{{end}}
ORDER BY quarter, time, boot, batch, position
LIMIT {limit:UInt32}
