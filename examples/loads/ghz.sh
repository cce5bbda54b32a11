#!/bin/sh
# A gRPC load command for fitprocs sweep or size, which needs ghz and jq:
#
#   --ready-url tcp://127.0.0.1:50051 --rate 200 \
#   --load-cmd 'sh ghz.sh --insecure --proto health.proto --call grpc.health.v1.Health/Check 127.0.0.1:50051'
#
# Its arguments go to ghz.
set -eu
rate=$(jq -n "$SWEEP_RATE | ceil") # ghz takes whole numbers

# Without --count-errors, a call that timed out would be missing from the latencies.
ghz --format json --rps "$rate" --concurrency "$SWEEP_CONNECTIONS" --duration "${SWEEP_DURATION}s" \
	--duration-stop wait --timeout 5s --count-errors "$@" |
	jq 'def ms($p): first(.latencyDistribution[] | select(.percentage == $p).latency / 1e6);
	(.statusCodeDistribution.OK // 0) as $ok | {
		rps: ($ok / .total * 1e9),
		p50_ms: ms(50), p90_ms: ms(90), p99_ms: ms(99),
		requests: .count, errors: (.count - $ok), first_error: (.errorDistribution // {} | keys[0] // ""),
		timeouts: (.statusCodeDistribution.DeadlineExceeded // 0),
		elapsed_s: (.total / 1e9)
	}'
