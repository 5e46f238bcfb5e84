{{- /* FINAL cannot read backwards, and so could not stop at the page's end. Repeats lie side by side, and LIMIT BY drops them. */ -}}
SELECT {{template "stored"}}
FROM event_rows
WHERE quarter >= {first:UInt32} AND quarter <= {last:UInt32}
    AND time >= fromUnixTimestamp64Nano({from:Int64}) AND time <= fromUnixTimestamp64Nano({time:Int64})
    AND (toUnixTimestamp64Nano(time), boot, batch, toUInt32(position)) < ({time:Int64}, {boot:UInt64}, {batch:UInt64}, {position:UInt32})
    {{- if .RequestID}} AND request_id = {request_id:UInt64}{{end}}
    {{- if .Account}} AND account IN {account:Array(String)}{{end}}
    {{- if .Key}} AND key IN {key:Array(String)}{{end}}
    {{- if .Route}} AND route IN {route:Array(String)}{{end}}
    {{- if .Status}} AND status = {status:UInt16}{{end}}
    {{- if .Limit}} AND (limit_name IN {limit_name:Array(String)} OR hasAny(shadow, {limit_name:Array(String)})){{end}}
    {{- if .Outcomes}} AND outcome IN {outcomes:Array(UInt16)}{{end}}
ORDER BY quarter DESC, time DESC, boot DESC, batch DESC, position DESC, precedence DESC
LIMIT 1 BY boot, batch, position
LIMIT {limit:UInt32}
