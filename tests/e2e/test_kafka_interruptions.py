"""Quiet time adds up in a Kafka source, however often it is interrupted."""
import time

import pytest

from support import wait_until
from test_kafka_source import CHECKPOINT, PER_MINUTE, timed, wait_for_stats, write_job

KEYS = 'event_time = "ts"\nidle = "1s"\nproperties."reconnect.backoff.max.ms" = "100"'
FIRST_MINUTE = [{"start": "2026-03-01T10:00:00Z", "n": 2}]
# How long the source is left to listen each time, which is well short of `idle`.
SPELL_S = 0.2


@pytest.mark.parametrize("other_is_busy", [False, True])
def test_reconnections_do_not_keep_a_quiet_partition_holding_time(tocsin, fickle_kafka, other_is_busy):
    kafka, topic = fickle_kafka, fickle_kafka.topic()
    for partition in (0, 1):
        kafka.produce(topic, timed(59.9), partition=partition)
    write_job(tocsin, kafka, topic, KEYS, PER_MINUTE)
    job = tocsin.start("run", "job.toml")
    wait_for_stats(tocsin, job, out=2)

    def interrupt():
        kafka.go_down()
        wait_for_stats(tocsin, job, disconnected=1)
        kafka.come_up()
        wait_for_stats(tocsin, job, disconnected=0)
        if other_is_busy:
            kafka.produce(topic, timed(3600), partition=0)
        time.sleep(SPELL_S)
        return job.rows
    assert job.wait_for(interrupt)[:1] == FIRST_MINUTE
    job.stop()


def test_restarts_do_not_keep_a_quiet_source_from_going_idle(tocsin, fickle_kafka):
    topic = fickle_kafka.topic()
    fickle_kafka.produce(topic, timed(59.9, 59.9))
    write_job(tocsin, fickle_kafka, topic, KEYS, PER_MINUTE, CHECKPOINT)

    def run_briefly():
        job = tocsin.start("run", "job.toml")
        wait_for_stats(tocsin, job, disconnected=0)
        time.sleep(SPELL_S)
        return job.stop().rows
    assert wait_until(run_briefly) == FIRST_MINUTE
