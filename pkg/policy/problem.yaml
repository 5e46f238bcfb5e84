# The default body of a 429: an RFC 9457 problem.
type: about:blank
title: Too Many Requests
status: 429
detail: The limit "${name}" has been reached. Try again in ${retry_after} seconds.
name: ${name}
limit: ${limit}
remaining: ${remaining}
retry_after: ${retry_after}
request_id: ${request_id}
