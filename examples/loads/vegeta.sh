#!/bin/sh
# A load command for fitprocs sweep or size, which needs vegeta and jq:
#
#   --url http://127.0.0.1:8080/ --rate 200 --load-cmd 'sh vegeta.sh'
#
# Further arguments go to vegeta attack.
set -eu
rate=$(jq -n "$SWEEP_RATE * 1000 | round") # vegeta takes whole numbers

echo "GET $SWEEP_URL" |
	vegeta attack -rate "$rate/1000s" -max-workers "$SWEEP_CONNECTIONS" -duration "${SWEEP_DURATION}s" -timeout 5s -redirects -1 "$@" |
	vegeta report -type json |
	jq '{
		rps: .throughput,
		p50_ms: (.latencies["50th"] / 1e6), p90_ms: (.latencies["90th"] / 1e6), p99_ms: (.latencies["99th"] / 1e6),
		requests, errors: (.requests * (1 - .success) | round), first_error: (.errors[0] // ""),
		redirects: ([.status_codes | to_entries[] | select(.key | test("^30[12378]")).value] | add // 0),
		elapsed_s: ((.duration + .wait) / 1e9)
	}'
