{{define "event columns"}}time, boot, batch, position, account, key, plan, route, method, call, status, limit_name, shadow, outcome, billed, cu, reserved, throughput, duration_us, request_id, ip, person, subject_by, subject_hash, field_name, field_value, precedence{{end -}}
INSERT INTO event_rows ({{template "event columns"}})
