"""Tables that follow a compacted topic."""
import select

from support import json_lines

COMPACTED = {"cleanup.policy": "compact"}
OWNER = "SELECT e.host, o.team FROM events e LEFT JOIN owners o ON e.host = o._key"


def write_job(tocsin, address, topic, keys="", sql=OWNER, more=""):
    tocsin.write("job.toml", f"""
        [tables.owners]
        type = "kafka"
        brokers = "{address}"
        topic = "{topic}"
        schema = "team STRING"
        {keys}
        [sources.events]
        type = "stdin"
        schema = "host STRING"
        [queries.result]
        sql = '''{sql}'''
        [sinks.out]
        type = "stdout"
        from = "result"
        [sinks.letters]
        type = "file"
        path = "letters.jsonl"
        from = "_dead_letters"
        {more}
    """)


def assign(kafka, topic, partition=0, **teams):
    kafka.produce_each(topic, [{"key": host, "value": team and {"team": team}, "partition": partition}
                               for host, team in teams.items()])


def team_of(job, host):
    count = len(job.rows)
    job.send({"host": host})
    return job.wait_for_rows(count + 1)[-1]["team"]


def wait_for_team(job, host, team):
    job.wait_for(lambda: team_of(job, host) == team)


def test_it_is_whole_before_the_first_row_and_then_follows_changes(tocsin, any_kafka):
    topic = any_kafka.topic(partitions=2, config=COMPACTED)
    assign(any_kafka, topic, **{f"h{n}": "many" for n in range(5000)}, db1="old", db2="gone")
    assign(any_kafka, topic, db1="storage", db2=None)
    assign(any_kafka, topic, partition=1, web1="front")
    write_job(tocsin, any_kafka.address, topic)
    job = tocsin.start("run", "job.toml")
    job.send(*({"host": host} for host in ["db1", "db2", "web1", "h4999"]))
    assert [row["team"] for row in job.wait_for_rows(4)] == ["storage", None, "front", "many"]
    assign(any_kafka, topic, db2="back", db1=None)
    wait_for_team(job, "db1", None)
    assert team_of(job, "db2") == "back"
    job.stop()


def test_a_bad_message_is_a_dead_letter_and_its_key_keeps_its_row(tocsin, any_kafka):
    topic = any_kafka.topic()
    assign(any_kafka, topic, db1="storage")
    any_kafka.produce(topic, [b"{"], key="db1")
    write_job(tocsin, any_kafka.address, topic, 'max_size = "1KiB"')
    job = tocsin.start("run", "job.toml")
    assert team_of(job, "db1") == "storage"
    any_kafka.produce(topic, [{"team": "keyless"}])
    assign(any_kafka, topic, db1="x" * 2000, db2="small")
    wait_for_team(job, "db2", "small")
    assert team_of(job, "db1") == "storage"
    job.wait_for(lambda: len(tocsin.read_rows("letters.jsonl")) == 3)
    assert [(letter["reason"], letter["position"]) for letter in tocsin.read_rows("letters.jsonl")] == [
        (reason, f"{topic}[0], offset {offset}") for offset, reason in [(1, "decode"), (2, "decode"), (3, "too_large")]]
    job.stop()
    assert "owners: the table is larger than max_size" in tocsin.run("run", "job.toml", status=1).stderr


def test_a_query_over_it_and_a_reloaded_file_follows_both(tocsin, any_kafka):
    topic = any_kafka.topic(config=COMPACTED)
    assign(any_kafka, topic, db1="storage")
    tocsin.write("rota.jsonl", [{"team": "storage", "who": "first"}, {"team": "front", "who": "second"}])
    write_job(tocsin, any_kafka.address, topic, more='[tables.rota]\npath = "rota.jsonl"\nreload = true', sql="""
        SELECT e.host, t.who AS team FROM events e
        LEFT JOIN (SELECT o._key AS host, r.who FROM rota r JOIN owners o ON o.team = r.team) t ON e.host = t.host""")
    job = tocsin.start("run", "job.toml")
    assert team_of(job, "db1") == "first"
    assign(any_kafka, topic, db1="front")
    wait_for_team(job, "db1", "second")
    tocsin.write("new", [{"team": "front", "who": "third"}]).rename(tocsin.folder / "rota.jsonl")
    wait_for_team(job, "db1", "third")
    job.stop()


def test_an_absent_alert_expects_its_keys_on_every_actor(tocsin, any_kafka):
    topic = any_kafka.topic(config=COMPACTED)
    any_kafka.produce(topic, [{"host": "db1"}], key="db1")
    tocsin.write("job.toml", f"""
        parallelism = 3
        tables.fleet = {{type = "kafka", brokers = "{any_kafka.address}", topic = "{topic}", schema = "host STRING"}}
        sources.beats = {{type = "stdin", schema = "host STRING"}}
        alerts.silent = {{from = "beats", by = ["host"], absent = "10ms", expect = "fleet"}}
        sinks.out = {{type = "stdout", from = "silent"}}
    """)
    job = tocsin.start("run", "job.toml")
    job.wait_for_rows(1)
    any_kafka.produce_each(topic, [{"key": "db2", "value": {"host": "db2"}, "partition": 0},
                                   {"key": "db1", "value": None, "partition": 0}])
    assert sorted((row["labels"]["host"], row["status"]) for row in job.wait_for_rows(3)) == [
        ("db1", "firing"), ("db1", "resolved"), ("db2", "firing")]
    job.stop()


def test_a_deleted_topic_keeps_its_rows_until_a_new_one_replaces_them(tocsin, kafka):
    topic = kafka.name()
    write_job(tocsin, kafka.address, topic)
    assert f"owners: the topic {topic} does not exist" in tocsin.run("run", "job.toml", status=1).stderr
    assign(kafka, kafka.topic(name=topic, config=COMPACTED), db1="storage")
    job = tocsin.start("run", "job.toml")
    assert team_of(job, "db1") == "storage"
    kafka.delete(topic)
    job.wait_for_log(f"the topic {topic} does not exist")
    job.wait_for(lambda: json_lines(tocsin.run("stats", job.process.pid, "--json").stdout)[0]["nodes"]["result"]
                 ["disconnected"] == 1)
    assert team_of(job, "db1") == "storage"
    assign(kafka, kafka.topic(name=topic, config=COMPACTED), db2="front")
    wait_for_team(job, "db1", None)
    assert team_of(job, "db2") == "front"
    job.stop()


def test_no_row_is_joined_while_kafka_is_away_and_a_signal_ends_the_wait(tocsin):
    write_job(tocsin, f"127.0.0.1:{tocsin.reserve_port()}", "owners")
    job = tocsin.start("run", "job.toml")
    job.send({"host": "db1"})
    job.wait_for_log("owners: cannot reach Kafka at")
    assert job.stop(status=1).rows == []
    assert "owners: stopped before the table was loaded" in job.stderr


def test_check_and_tocsin_test_reach_no_broker(tocsin):
    server = tocsin.listen()
    write_job(tocsin, "${KAFKA}", "${TOPIC}", 'properties.sasl.password = "${file:secret}"', more="""
        [sources.unread]
        type = "kafka"
        brokers = "${KAFKA}"
        topics = "${TOPIC}"
        start = "${START}"
        format = "text"
        properties = {security.protocol = "${PROTOCOL}", sasl.password = "${file:secret}"}
        [[tests]]
        name = "empty until it is given rows"
        steps = [{send = "events", rows = [{host = "db1"}]}, {expect = "result", rows = [{host = "db1"}]}]
        [[tests]]
        name = "given rows"
        steps = [{table = "owners", rows = [{_key = "db1", team = "storage"}]},
                 {send = "events", rows = [{host = "db1"}]}, {expect = "result", rows = [{team = "storage"}]},
                 {table = "owners", rows = [{_key = "db1", team = "front"}]},
                 {send = "events", rows = [{host = "db1"}]}, {expect = "result", rows = [{team = "front"}]}]
    """)
    assert "2 passed" in tocsin.run("test", "job.toml").stdout
    tocsin.write("secret", "hunter2")
    env = {"KAFKA": f"127.0.0.1:{server.getsockname()[1]}", "TOPIC": "t", "START": "latest", "PROTOCOL": "ssl"}
    tocsin.run("check", "job.toml", env=env)
    assert "2 passed" in tocsin.run("test", "job.toml", env=env).stdout
    assert select.select([server], [], [], 0)[0] == []
