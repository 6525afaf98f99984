# Sourced by the other scripts, which use its variables.
# shellcheck shell=bash disable=SC2034
: "${PEERS_HOME:?set PEERS_HOME to a scratch directory (absolute path, about 6 GB)}"
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$PEERS_HOME/build
spark_jars=$PEERS_HOME/spark/lib/python3.11/site-packages/pyspark/jars
flink_lib=$PEERS_HOME/flink/pyflink/lib
spark_cp="$build/spark:$spark_jars/*"
flink_cp="$build/flink:$build/flink-jars/*"
export LC_ALL=C

# Runs a command, under the lock file PEERS_LOCK if that is set.
locked() { if [ -n "${PEERS_LOCK:-}" ]; then flock "$PEERS_LOCK" "$@"; else "$@"; fi; }

# Makes a directory for one run, removed at exit; the engines keep checkpoints in it.
scratch() {
    PEERS_TMP=$(mktemp -d "$PEERS_HOME/run.XXXXXX")
    export PEERS_TMP
    trap 'rm -rf "$PEERS_TMP"' EXIT
}

median() { sort -g | awk '{ v[NR] = $1 } END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'; }
