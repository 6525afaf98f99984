"""Kafka for tests. The fixtures:

kafka          the real broker that all workers share; name topics and groups with kafka.topic() and kafka.name()
private_kafka  a real broker of the test's own, not yet started, that it may start(), kill() and start() again
fickle_kafka   librdkafka's mock, whose broker go_down() and come_up() at once
any_kafka      as `kafka`, or librdkafka's mock where no real broker can be had; for what the mock shows honestly
"""
import ctypes
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from support import PATIENCE_S, ROOT, wait_until

sys.path.append(str(ROOT / "tools" / "kafka"))
import broker  # noqa: E402

# The process that runs the session tells its workers, through these, where the shared broker lives.
HOME, OWNER = "TOCSIN_TEST_KAFKA_HOME", "TOCSIN_TEST_KAFKA_OWNER"
QUIET = {"log_level": 0, "reconnect.backoff.max.ms": 200}


class Cluster:
    """What a test does to Kafka from outside the job."""

    def __init__(self, address, server=None):
        self.address = address
        self.server = server  # A broker.Broker, or None for the mock.

    @staticmethod
    def name(prefix="t"):
        return f"{prefix}-{uuid.uuid4().hex[:12]}"

    def settings(self, **more):
        """For a client of the test's own. An underscore in a name stands for a dot."""
        return {"bootstrap.servers": self.address, **QUIET, **{key.replace("_", "."): more[key] for key in more}}

    def topic(self, partitions=1, name=None, config=None):
        """Creates a topic and returns its name. The mock gives every topic four partitions."""
        name = name or self.name()
        if self.server:
            wait_until(lambda: self._create(NewTopic(name, partitions, 1, config=config or {})))
        self._await_partitions(name, partitions)
        return name

    def _create(self, topic):
        """False while the broker is fenced, as it is after a stall that outlasts its session."""
        admin = AdminClient(self.settings())
        answers = admin.create_topics([topic], request_timeout=PATIENCE_S, operation_timeout=PATIENCE_S)
        error = answers[topic.topic].exception()
        assert not error or error.args[0].code() == KafkaError.INVALID_REPLICATION_FACTOR, error
        return not error

    def grow(self, topic, partitions):
        admin = AdminClient(self.settings())
        admin.create_partitions([NewPartitions(topic, partitions)], request_timeout=PATIENCE_S,
                                operation_timeout=PATIENCE_S)[topic].result()
        self._await_partitions(topic, partitions)

    def _await_partitions(self, topic, count):
        client = Producer(self.settings())
        wait_until(lambda: len(client.list_topics(topic, PATIENCE_S).topics[topic].partitions) >= count)

    def producer(self, topic, **settings):
        """One that knows the topic already, so that its first message does not wait."""
        producer = Producer(self.settings(enable_idempotence=True, linger_ms=1, retry_backoff_ms=10, **settings))
        producer.list_topics(topic, PATIENCE_S)
        return producer

    def produce(self, topic, values, partition=0, **fields):
        """Sends bytes, strings, objects as JSON, or None as a tombstone. `fields` are key, timestamp and headers."""
        self.produce_each(topic, [{"value": value, "partition": partition, **fields} for value in values])

    def produce_each(self, topic, messages):
        """Each message is a dictionary of value, and optionally partition, key, timestamp and headers."""
        # One request in flight keeps the order without a producer id, which would take half a second to get.
        producer = Producer(self.settings(linger_ms=1, max_in_flight=1, request_timeout_ms=PATIENCE_S * 1000,
                                          socket_timeout_ms=PATIENCE_S * 1000, retry_backoff_ms=10))
        producer.list_topics(topic, PATIENCE_S)
        outcomes = []
        for message in messages:
            value = message["value"]
            encoded = value if value is None or isinstance(value, (bytes, str)) else json.dumps(value)
            producer.produce(topic, **{**message, "value": encoded}, on_delivery=lambda err, _: outcomes.append(err))
        producer.flush(PATIENCE_S)
        assert outcomes == [None] * len(messages)

    def consume(self, topic, isolation="read_committed"):
        """Every message that the topic holds now."""
        consumer = Consumer(self.settings(group_id=self.name("reader"), enable_partition_eof=True, fetch_wait_max_ms=10,
                                          enable_auto_commit=False, isolation_level=isolation))
        unfinished = set(consumer.list_topics(topic, PATIENCE_S).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, partition, 0) for partition in unfinished])
        messages = []
        while unfinished:
            message = consumer.poll(PATIENCE_S)
            assert message is not None, f"{topic} could not be read to its end"
            if not message.error():
                messages.append(message)
            elif message.error().code() == KafkaError._PARTITION_EOF:
                unfinished.discard(message.partition())
        consumer.close()
        return messages

    def rows(self, topic, isolation="read_committed"):
        return [json.loads(message.value()) for message in self.consume(topic, isolation)]

    def committed(self, group, topic, partitions=1):
        """A group's offset in each partition, negative where it has none. None while no coordinator answers."""
        consumer = Consumer(self.settings(group_id=group))
        try:
            wanted = [TopicPartition(topic, index) for index in range(partitions)]
            return [entry.offset for entry in consumer.committed(wanted, PATIENCE_S)]
        except KafkaException:
            return None
        finally:
            consumer.close()

    def delete(self, topic):
        admin = AdminClient(self.settings())
        admin.delete_topics([topic], request_timeout=PATIENCE_S, operation_timeout=PATIENCE_S)[topic].result()
        wait_until(lambda: topic not in admin.list_topics(timeout=PATIENCE_S).topics)

    def expire(self, topic, before):
        """Deletes the start of partition 0, as retention does, by a DeleteRecords request that this client lacks."""
        name = topic.encode()
        request = struct.pack(f">hhihih{len(name)}siiqi", 21, 0, 1, -1, 1, len(name), name, 1, 0, before, 60000)
        host, port = self.address.split(":")
        with socket.create_connection((host, int(port)), PATIENCE_S) as link, link.makefile("rb") as replies:
            link.sendall(struct.pack(">i", len(request)) + request)
            reply = replies.read(struct.unpack(">i", replies.read(4))[0])
        assert struct.unpack(">qh", reply[-10:]) == (before, 0)

    def kcat(self, *arguments, stdin=b""):
        return subprocess.run(["kcat", "-q", "-b", self.address, *arguments], input=stdin, stdout=subprocess.PIPE,
                              check=True, timeout=PATIENCE_S).stdout.decode()

    def describe_group(self, group):
        """What Kafka's own consumer-groups tool says, as {(topic, partition): (offset, lag)}."""
        command = broker.consumer_groups(self.address, "--describe", "--group", group, "--timeout", "120000")
        table = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=2 * PATIENCE_S).stdout
        lines = (line.split() for line in table.splitlines() if line.startswith(group))
        return {(line[1], int(line[2])): (int(line[3]), int(line[5])) for line in lines}

    def secured(self, listener, password=broker.PASSWORD):
        """The `brokers` and `properties` of a topology that uses the listener "SASL" or "TLS"."""
        properties = {"security.protocol": broker.LISTENERS[listener], "sasl.mechanism": "PLAIN",
                      "sasl.username": broker.USER, "sasl.password": password}
        if listener == "TLS":
            properties["ssl.ca.location"] = self.server.certificate
        pairs = ", ".join(f'"{name}" = "{value}"' for name, value in properties.items())
        return f'brokers = "{self.server.address(listener)}"\nproperties = {{ {pairs} }}'

    def start(self):
        self.server.start(owner=os.getpid())

    def kill(self):
        self.server.kill()


class FickleCluster(Cluster):
    """Python's client has no way to control a mock, so this calls librdkafka itself."""

    def __init__(self):
        self._library = library = ctypes.CDLL("librdkafka.so.1")
        library.rd_kafka_new.restype = library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
        library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        self._host = ctypes.c_void_p(library.rd_kafka_new(0, None, None, ctypes.c_size_t(0)))
        self._mock = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(self._host, 1))
        super().__init__(library.rd_kafka_mock_cluster_bootstraps(self._mock).decode())

    def go_down(self):
        assert self._library.rd_kafka_mock_broker_set_down(self._mock, 1) == 0

    def come_up(self):
        assert self._library.rd_kafka_mock_broker_set_up(self._mock, 1) == 0

    def close(self):
        self._library.rd_kafka_mock_cluster_destroy(self._mock)
        self._library.rd_kafka_destroy(self._host)


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        os.environ[HOME], os.environ[OWNER] = tempfile.mkdtemp(prefix="tocsin-kafka-"), str(os.getpid())


def pytest_unconfigure(config):
    if not hasattr(config, "workerinput"):
        broker.Broker(Path(os.environ[HOME]) / "broker").remove()
        shutil.rmtree(os.environ[HOME], ignore_errors=True)


def do_without(reason):
    """CI must have a real broker; a user's machine need not."""
    if os.environ.get("CI"):
        pytest.fail(f"no Kafka broker: {reason}")
    pytest.skip(f"needs a real Kafka broker: {str(reason).splitlines()[0]}")


@pytest.fixture(scope="session")
def shared_broker():
    """The broker, which the first worker to ask starts, or the reason why there is none."""
    home = Path(os.environ[HOME])
    server, failure = broker.Broker(home / "broker"), home / "failure"
    with broker.locked(home / "lock"):
        if not server.folder.exists() and not failure.exists():
            try:
                server.create()
                server.start(owner=int(os.environ[OWNER]))
            except broker.Unavailable as reason:
                failure.write_text(str(reason))
    return failure.read_text() if failure.exists() else server


@pytest.fixture
def kafka(shared_broker):
    if isinstance(shared_broker, str):
        do_without(shared_broker)
    return Cluster(shared_broker.address(), shared_broker)


@pytest.fixture
def private_kafka(tmp_path_factory):
    try:
        broker.jars()
    except broker.Unavailable as reason:
        do_without(reason)
    server = broker.Broker(tmp_path_factory.mktemp("kafka") / "broker")
    # A restarted broker cannot register until the session of the killed one has run out.
    server.create({"broker.session.timeout.ms": 3000})
    yield Cluster(server.address(), server)
    server.remove()


@pytest.fixture
def fickle_kafka():
    with closing(FickleCluster()) as cluster:
        yield cluster


@pytest.fixture
def any_kafka(shared_broker, request):
    if not isinstance(shared_broker, str) or os.environ.get("CI"):
        yield request.getfixturevalue("kafka")
        return
    host = Producer({"test.mock.num.brokers": 1, **QUIET})
    [mock] = host.list_topics(timeout=PATIENCE_S).brokers.values()
    yield Cluster(f"{mock.host}:{mock.port}")
