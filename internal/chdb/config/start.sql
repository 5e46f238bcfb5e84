SYSTEM START LISTEN TCP;
-- Standard output is the prompt's, and is discarded.
SELECT '{{.Ready}}' INTO OUTFILE '/dev/stderr' APPEND FORMAT TSV;
