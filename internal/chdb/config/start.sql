SYSTEM START LISTEN TCP;
-- The library holds ordinary output back until it returns.
SELECT '{{.Ready}}' INTO OUTFILE '/dev/stdout' APPEND FORMAT TSV;
