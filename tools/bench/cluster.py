"""Jobs of several members, as cluster/README.md defines them. Results are checked, and a missed target exits 1."""
import argparse
import os
import signal
import sys

import cluster_failover
import cluster_latency
import cluster_scale
from cluster_rig import rig
from runs import HERE, HOME

sys.path.append(str(HERE.parent / "kafka"))
import broker  # noqa: E402

PARTS = {"failover": cluster_failover.run, "scale": cluster_scale.run, "latency": cluster_latency.run}


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev bench cluster", description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="by default, each in turn")
    parser.add_argument("--runs", type=int, default=3, help="rounds of each set-up")
    parser.add_argument("--seconds", type=int, default=4, help="scale and latency: of input, in each round")
    parser.add_argument("--rate", type=int, default=100_000, help="scale: records a second")
    parser.add_argument("--keys", type=int, default=1_000_000, help="failover: in the partition that moves")
    parser.add_argument("--session-ms", type=int, default=4000, help="failover: the group's session timeout")
    parser.add_argument("--heartbeat-ms", type=int, default=500, help="failover: the members' heartbeat")
    parser.add_argument("--only", action="append", choices=cluster_failover.SETUPS, help="failover: this set-up")
    args = parser.parse_args()
    if min(args.runs, args.seconds, args.rate, args.keys, args.session_ms, args.heartbeat_ms) < 1:
        parser.error("each number must be positive")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that members do not outlive it.
    HOME.mkdir(parents=True, exist_ok=True)
    print(f"{os.cpu_count()} cores, with a load of {os.getloadavg()[0]:.1f} at the start\n", flush=True)
    is_met = True
    for part in [args.part] if args.part else PARTS:
        with rig() as fresh:
            is_met &= PARTS[part](fresh, args)
    return int(not is_met)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except broker.Unavailable as reason:
        sys.exit(f"tools/dev bench cluster: {reason}")
