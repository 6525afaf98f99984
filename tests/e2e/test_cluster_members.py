"""A member's dealings with Kafka: internal topics, the changelog and its cache, standbys and fencing."""
import re
import signal

from confluent_kafka.admin import AdminClient, ConfigResource

from members import partitions_in
from support import PATIENCE_S, PROGRAM, wait_until
from test_metrics import fetch

CHANGELOG = {"cleanup.policy": "compact", "max.message.bytes": 32 << 20}
HOP = {"retention.ms": -1, "message.timestamp.type": "LogAppendTime", "max.message.bytes": 32 << 20}
RESTORED = re.compile(r"restored partition 0 in .*: (\S+) offsets \((.*)\)")


def counting(kafka, topic, more='key = "user"', value="count(*)"):
    """Each row gives its user's count so far."""
    return f"""
        [sources.events]
        type = "kafka"
        brokers = "{kafka.address}"
        topics = ["{topic}"]
        schema = "user STRING, note STRING"
        {more}
        [queries.counts]
        sql = "SELECT user, {value} AS n FROM events GROUP BY user"
        mode = "update"
        ttl = "1d"
        [sinks.out]
        type = "stdout"
        from = "counts"
        """


def changelog_of(group):
    return f"{group.settings['group']}.changelog"


def send(kafka, group, topic, users, partition=0):
    """Returns once a checkpoint has them."""
    kafka.produce(topic, [{"user": user} for user in users], partition)
    end = sum(message.partition() == partition for message in kafka.consume(topic))
    group.wait_for(lambda: (kafka.committed(group.settings["group"], topic, partition + 1) or [0])[-1] == end)


def last_count(member, user):
    return [row["n"] for row in member.job.rows if row["user"] == user][-1]


def restore(group, **options):
    """A lone member, and how it first came by partition 0."""
    member = group.add(**options)
    line = member.job.wait_for(lambda: RESTORED.search(member.job.stderr))
    return member, {"replayed": int(line[1].replace(",", "")), "rebuilt": line[2] == "rebuilt"}


def alter(kafka, topic, settings):
    admin = AdminClient(kafka.settings())
    [answer] = admin.alter_configs([ConfigResource("topic", topic, settings)], request_timeout=PATIENCE_S).values()
    answer.result()


def test_what_kafka_has_must_suit_the_job(tocsin, kafka, cluster):
    topic = kafka.topic(2)

    def attempt(changelog=None, hop=None, more="", seal=None, **settings):
        group = cluster(counting(kafka, topic, more), **settings)
        if changelog:
            kafka.topic(changelog[0], changelog_of(group), changelog[1])
        if hop:
            kafka.topic(hop[0], re.search(r"to topic ([^,]+),", tocsin.run("explain", group.path).stdout)[1], hop[1])
        if seal:
            kafka.produce(changelog_of(group), [seal], key=b"\0seal")
        return group.add().job

    refusals = [
        (attempt((2, {**CHANGELOG, "cleanup.policy": "compact,delete"})), 2,
         "changelog has cleanup.policy=compact,delete, and the job needs compact"),
        (attempt((2, CHANGELOG), partitions=3), 2, "changelog has 2. The number cannot change"),
        (attempt((2, CHANGELOG), (2, {**HOP, "retention.ms": 1000})), 2, "has retention.ms=1000, and the job needs -1"),
        (attempt((2, CHANGELOG), (1, HOP)), 2, "has 1 partitions, and the job needs 2"),
        (attempt(more='key = "user"', partitions=3), 2, f"its topic {topic} must have the job's 3 partitions"),
        (attempt(replication=2), 1, "cannot create the topic"),
        (attempt((1, CHANGELOG), seal=b"\x02"), 2, "changelog has format 2, from a newer release"),
    ]
    for job, status, words in refusals:
        assert words in job.finish(status).stderr


def test_a_stop_ends_the_wait_for_kafka(tocsin, kafka, cluster):
    member = cluster(counting(kafka, "absent"), brokers=f"127.0.0.1:{tocsin.reserve_port()}").add()
    member.job.wait_for_log("waiting to join the cluster: cannot reach Kafka")
    member.stop()


def test_a_cache_spares_the_replay_only_while_it_is_a_copy_of_the_changelog(tocsin, kafka, cluster):
    topic = kafka.topic()
    group = cluster(counting(kafka, topic))
    users = [f"u{number}" for number in range(500)]
    first, _ = restore(group)
    send(kafka, group, topic, users)
    first.stop()

    second, how = restore(group)
    assert how["rebuilt"] and how["replayed"] > len(users)
    send(kafka, group, topic, ["u0"])
    second.stop()
    assert last_count(second, "u0") == 2

    # The first cache lacks the second member's checkpoints, and compaction takes the seal that it ends with.
    alter(kafka, changelog_of(group), {**CHANGELOG, "segment.ms": 1, "min.cleanable.dirty.ratio": 0})
    seals = [message.offset() for message in kafka.consume(changelog_of(group)) if message.key() == b"\0seal"]
    second, _ = restore(group, cache=second.cache)
    send(kafka, group, topic, ["u0"])
    second.stop()
    wait_until(lambda: not {message.offset() for message in kafka.consume(changelog_of(group))} & set(seals[:-1]))
    third, how = restore(group, cache=first.cache)
    assert not how["rebuilt"] and 0 < how["replayed"] < len(users)
    send(kafka, group, topic, ["u0", "u499"])
    third.stop()
    assert (last_count(third, "u0"), last_count(third, "u499")) == (4, 2)

    (first.cache / "member-0/partition-0/tocsin.db/CURRENT").write_text("damaged")
    fourth, how = restore(group, cache=first.cache)
    assert how["rebuilt"] and "could not be read: rebuilding it" in fourth.job.stderr
    send(kafka, group, topic, ["u0", "u1"])
    fourth.stop()
    assert (last_count(fourth, "u0"), last_count(fourth, "u1")) == (5, 2)

    # A new log, which grows past the old cache's place in the old one.
    kafka.delete(changelog_of(group))
    fifth, _ = restore(group)
    send(kafka, group, topic, [f"v{number}" for number in range(2000)] + ["u0"])
    fifth.stop()
    sixth, how = restore(group, cache=first.cache)
    assert how["rebuilt"] and "the changelog is not the one that it copied" in sixth.job.stderr
    send(kafka, group, topic, ["u0", "v0"])
    sixth.stop()
    assert (last_count(sixth, "u0"), last_count(sixth, "v0")) == (7, 2)


def test_a_crash_around_a_commit_counts_each_row_once(kafka, cluster):
    topic = kafka.topic()
    group = cluster(counting(kafka, topic), session_timeout="1s")
    first, _ = restore(group)
    first.stop()
    for point in ("changelog-sent", "changelog-committed"):
        kafka.produce(topic, [{"user": "a"}])
        member = group.add(cache=first.cache, env={"TOCSIN_CRASH_AT": f"{point}:1"})
        member.has_left = True
        member.job.finish(-signal.SIGKILL)
    last, _ = restore(group, cache=first.cache)
    send(kafka, group, topic, ["a"])
    last.stop()
    assert last_count(last, "a") == 3


def test_standbys_take_over_from_a_frozen_member_which_is_then_fenced(kafka, cluster):
    topic = kafka.topic(5)
    group = cluster(counting(kafka, topic), standby=1, session_timeout="3s")
    group.start(3)
    group.settle()
    kafka.produce_each(topic, [{"value": {"user": f"u{number}"}, "partition": number % 5} for number in range(2500)])
    group.wait_for(lambda: kafka.committed(group.settings["group"], topic, 5) == [500] * 5)
    views = group.settle()
    frozen = max(views, key=lambda member: len(partitions_in(views[member], "active")))
    orphans = partitions_in(views[frozen], "active")
    frozen.freeze()
    sent = frozen.job.stdout
    kafka.produce_each(topic, [{"value": {"user": f"u{partition}"}, "partition": partition} for partition in orphans])
    heirs = {entry["partition"]: (member, entry) for member, view in group.settle().items()
             for entry in view["held"] if entry["role"] == "active"}
    # On a machine that stalls, the others may have been lost to the group too.
    if not any("out of touch" in member.job.stderr for member in group.awake):
        for partition in orphans:
            heir, how = heirs[partition]
            assert partition in partitions_in(views[heir], "standby")
            assert not how["rebuilt"]
    group.wait_for(lambda: kafka.committed(group.settings["group"], topic, 5)
                   == [500 + (partition in orphans) for partition in range(5)])
    assert all({"user": f"u{partition}", "n": 2} in sum((member.job.rows for member in group.awake), [])
               for partition in orphans)

    frozen.thaw()
    group.settle()
    assert frozen.cluster()["fencings"] >= len(orphans)
    group.stop()
    assert frozen.job.stdout == sent


def test_a_partition_that_keeps_failing_ends_its_member(kafka, cluster):
    topic = kafka.topic()
    kafka.produce(topic, ["junk"])
    log = cluster(counting(kafka, topic, 'on_error = "fail"'), interval="20ms").add().job.finish(1).stderr
    assert re.search(r"warning: partition 0: .*invalid JSON.* It will resume", log)
    assert re.search(r"error: partition 0: .*invalid JSON", log)


def test_reset_state_discards_what_is_damaged_and_nothing_else(kafka, cluster):
    topic = kafka.topic(2)
    group = cluster(counting(kafka, topic))
    first = group.add()
    send(kafka, group, topic, ["damaged"], 0)
    send(kafka, group, topic, ["sound"], 1)
    first.stop()
    [key] = {each.key() for each in kafka.consume(changelog_of(group))
             if each.key().startswith(b"counts/group\0e") and b"damaged" in each.key()}
    kafka.produce(changelog_of(group), [b"\xc1"], key=key)
    kafka.produce(topic, [{"user": "damaged"}])
    unaided = group.add()
    unaided.has_left = True
    assert unaided.job.process.wait(PATIENCE_S) != 0
    assert re.search(r"error: partition 0: .*damaged.* --reset-state counts", unaided.job.stderr)

    last = group.add("--reset-state", "counts")
    send(kafka, group, topic, ["damaged"], 0)
    send(kafka, group, topic, ["sound"], 1)
    last.stop()
    assert (last_count(last, "damaged"), last_count(last, "sound")) == (2, 2)
    assert last.job.stderr.count("discarded its stored state") == 1


def test_a_member_raises_its_limit_on_open_files_before_it_opens_partitions(tocsin, kafka, cluster):
    group = cluster(counting(kafka, kafka.topic(4)))
    job = tocsin.start("-c", 'ulimit -Sn 64 && exec "$@"', "sh", PROGRAM, "run", group.path, program="/bin/sh")
    job.wait_for(lambda: all(f"restored partition {number}" in job.stderr for number in range(4)))
    job.stop()
    assert "open files" not in job.stderr


def test_a_member_whose_edit_is_refused_is_never_ready(tocsin, kafka, cluster):
    topic, port = kafka.topic(2), tocsin.reserve_port()
    group = cluster(counting(kafka, topic))
    group.add()
    group.settle()
    group.define(counting(kafka, topic, value="max(note)") + f'[metrics]\n        listen = "127.0.0.1:{port}"')
    edited, statuses = group.add(), set()

    def probe():
        answer = fetch(port, "/readyz")
        statuses.add(answer and answer.status)
        return edited.job.process.poll() is not None
    wait_until(probe, lambda: edited.job.stderr)
    edited.has_left = True
    assert "--reset-state counts" in edited.job.finish(2).stderr
    assert 200 not in statuses
    group.settle()
    group.stop()


def test_an_entry_that_is_too_large_names_its_step(kafka, cluster):
    topic = kafka.topic()
    kafka.produce(topic, [{"user": "a", "note": letter * 600_000} for letter in "xy"])
    group = cluster(counting(kafka, topic, value="size(collect_list(note))"), max_message="1MiB")
    with group.path.open("a") as file:
        file.write('properties = { "linger.ms" = "1", "fetch.min.bytes" = "1" }\n')
    log = group.add().job.finish(1).stderr
    assert re.search(r"an entry in the state of 'counts/group' takes .*, which is over max_message", log)
    assert "property" not in log
