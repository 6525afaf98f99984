"""The Kafka source."""


def test_the_broker_keeps_what_it_is_sent(kafka):
    topic = kafka.topic(partitions=2)
    kafka.produce(topic, [{"n": 1}], partition=1)
    assert kafka.rows(topic) == [{"n": 1}]
    assert kafka.kcat("-C", "-e", "-t", topic) == '{"n": 1}\n'
