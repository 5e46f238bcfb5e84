{{- /* A repeat of a row differs in none of these columns, so FINAL is not needed. */ -}}

{{- /* These three read the projection "digests". */ -}}
{{define "all digests"}}SELECT digest FROM outside_rows ORDER BY digest{{end}}
{{define "find digests"}}SELECT digest, digest_rest FROM outside_rows WHERE digest IN wanted{{end}}
{{define "time of digest"}}SELECT time FROM outside_rows WHERE digest = {head:UInt64} AND digest_rest = {rest:UInt64} LIMIT 1{{end}}

{{define "digests of messages"}}
SELECT digest, digest_rest FROM outside_rows WHERE boot = {boot:UInt64} AND batch BETWEEN {first:UInt64} AND {last:UInt64}
{{end}}
