"""The commit protocol of an exactly-once Kafka sink, as a read_committed consumer sees it."""
import json
import shutil

import pytest
from confluent_kafka import Consumer, KafkaException, TopicPartition

from campaign import (
    FOLLOWED, SCHEMA, append, await_rows, counting, events, flowing, judge, kill_repeatedly, results, rows_taken)
from support import PATIENCE_S, wait_until

# What a crash at each step leaves: whether the rows are in the topic, and whether they are committed.
STEPS = [
    ("kafka-fenced", False, False), ("kafka-claiming", False, False), ("kafka-claimed", False, False),
    ("before-checkpoint", False, False), ("after-checkpoint", False, False),
    ("kafka-sent", True, False), ("kafka-marked", True, False), ("kafka-committed", True, True),
]


class Counter:
    """A job that counts a file's events into a topic."""

    def __init__(self, tocsin, kafka):
        self.tocsin, self.kafka, self.topic, self.count = tocsin, kafka, kafka.topic(partitions=3), 0
        self.input = tocsin.write("in.jsonl", "")
        self.define()

    def define(self, more="", delivery="exactly-once", interval="1h", source=FOLLOWED):
        sink = (f'type = "kafka"\nbrokers = "{self.kafka.address}"\ntopic = "{self.topic}"\nkey = "k"\n'
                f'delivery = "{delivery}"\n{more}')
        return self.tocsin.write("job.toml", counting(source, sink, interval, f'drain_timeout = "{PATIENCE_S}s"'))

    def feed(self, count=10):
        append(self.input, events(self.count, self.count + count))
        self.count += count

    def run(self, *flags, status=0):
        return self.tocsin.run("run", "job.toml", "--available-now", *flags, status=status).stderr

    def crash(self, step):
        self.tocsin.run("run", "job.toml", "--available-now", env={"TOCSIN_CRASH_AT": f"{step}:1"}, status=-9)

    def rows(self, isolation="read_committed"):
        return sorted(self.kafka.rows(self.topic, isolation), key=lambda row: row["n"])

    def size(self):
        """Counts offsets, which is quicker than reading."""
        reader = Consumer(self.kafka.settings(group_id=self.topic, isolation_level="read_uncommitted"))
        try:
            reader.list_topics(self.topic, PATIENCE_S)
            return sum(reader.get_watermark_offsets(TopicPartition(self.topic, n), PATIENCE_S)[1] for n in range(3))
        except KafkaException:  # A new partition has no leader at first.
            return 0
        finally:
            reader.close()

    def await_rows(self, count, job=None):
        """Counts repeats too."""
        (job.wait_for if job else wait_until)(lambda: len(self.rows()) >= count)
        return self.rows()

    def erase_marker(self):
        member = Consumer(self.kafka.settings(group_id=f"tocsin.job.out.{self.topic}"))
        member.committed([TopicPartition(self.topic, 0)], PATIENCE_S)
        member.commit(offsets=[TopicPartition(self.topic, 0, 0)], asynchronous=False)
        member.close()


@pytest.fixture
def counter(tocsin, kafka):
    return Counter(tocsin, kafka)


@pytest.mark.parametrize("source, delivery", [
    ("kafka", "at-least-once"), ("kafka", "exactly-once"), ("file", "exactly-once")])
def test_kill_campaign(counter, tocsin, kafka, source, delivery):
    topic = kafka.topic(partitions=3)
    producer = kafka.producer(topic)

    def produce(batch):
        for event in batch:
            producer.produce(topic, json.dumps(event), key=event["k"])
        producer.poll(0)

    keys = f'type = "kafka"\nbrokers = "{kafka.address}"\ntopics = "{topic}"\n{SCHEMA}'
    job = counter.define(delivery=delivery, interval="40ms", source=keys if source == "kafka" else FOLLOWED)
    with flowing(produce if source == "kafka" else lambda batch: append(counter.input, batch)) as sent:
        kill_repeatedly(tocsin, job, counter.size)
    assert producer.flush(PATIENCE_S) == 0
    counter.run()
    judge(await_rows(kafka, counter.topic, len(sent)), len(sent), delivery)


def test_a_crash_between_any_two_steps(counter):
    for step, is_sent, is_committed in STEPS:
        counter.feed()
        sent = len(counter.rows("read_uncommitted"))
        counter.crash(step)
        assert (len(counter.rows("read_uncommitted")) > sent) == is_sent, step
        visible = counter.count if is_committed else counter.count - 10
        assert counter.await_rows(visible) == results(visible), step
        counter.run()
        assert counter.await_rows(counter.count) == results(counter.count), step


def test_a_stop_publishes_the_last_epoch_and_leaves_nothing_in_doubt(counter, tocsin):
    counter.feed()
    job = tocsin.start("run", "job.toml")
    job.wait_for(lambda: rows_taken(tocsin, "out") == 10)
    assert counter.rows("read_uncommitted") == []
    job.stop()
    assert counter.await_rows(10) == results(10)
    counter.erase_marker()
    counter.feed()
    counter.run()
    assert counter.await_rows(20) == results(20)


def test_rows_in_doubt_with_no_marker_are_not_guessed_at(counter):
    counter.feed()
    counter.crash("kafka-committed")
    counter.erase_marker()
    for _ in range(2):
        assert "is missing, so whether the last rows (10) were published is unknown" in counter.run(status=2)
    assert counter.await_rows(10) == results(10)
    counter.define('on_lost_marker = "resend"')
    counter.run()
    assert counter.await_rows(20)[::2] == results(10)


def test_an_old_copy_of_the_state_is_refused_and_new_state_starts_over(counter, tocsin):
    state, copy = tocsin.folder / "state", tocsin.folder / "copy"
    counter.feed()
    counter.run()
    shutil.copytree(state, copy)
    counter.feed()
    counter.run()
    shutil.rmtree(state)
    copy.rename(state)
    for _ in range(2):
        assert "ahead of the checkpoint" in counter.run(status=2)
    assert counter.await_rows(20) == results(20)
    shutil.rmtree(state)
    counter.run()
    assert counter.await_rows(40)[::2] == results(20)


def test_a_second_job_fences_the_first(counter, tocsin):
    rival = tocsin.write("rival/job.toml", counter.define(interval="20ms").read_text())
    rival_input = tocsin.write("rival/in.jsonl", events(100, 101))
    first = tocsin.start("run", "job.toml")
    counter.feed()
    counter.await_rows(10, first)
    second = tocsin.start("run", rival)
    counter.await_rows(11, second)
    counter.feed()
    assert "fenced: another job now writes" in first.finish(1).stderr
    append(rival_input, events(101, 102))
    assert [row["n"] for row in counter.await_rows(12, second)] == [*range(10), 100, 101]
    second.stop()


def test_a_producer_that_is_fenced_with_no_rival_goes_on(counter, tocsin, kafka):
    """That is how a transaction's timeout looks."""
    job = tocsin.start("run", counter.define(interval="20ms"))
    counter.feed()
    counter.await_rows(10, job)
    kafka.producer(counter.topic, transactional_id=f"tocsin.job.out.{counter.topic}").init_transactions(PATIENCE_S)
    counter.feed()
    assert counter.await_rows(20, job) == results(20)
    job.stop()


def test_stored_rows_survive_a_change_to_at_least_once(counter):
    counter.feed()
    counter.crash("after-checkpoint")
    counter.define(delivery="at-least-once")
    counter.feed()
    counter.run()
    assert counter.rows() == results(20)
