"""A running job with alerts, for the tests of alerts, why and silence."""
import json
from datetime import datetime, timedelta

START = datetime(2024, 3, 1, 10)
CHECKPOINT = '[checkpoint]\ndir = "state"\ninterval = "1h"\n'
HOT = '[alerts.hot]\nfrom = "m"\nby = ["host"]\nwhen = "cpu > 90"\nsummary = "{host} is at {cpu}"\n'
OUT = '[sinks.out]\ntype = "stdout"\nfrom = "hot"\n'


def stamp(seconds):
    return (START + timedelta(seconds=seconds)).isoformat() + "Z"


class Fleet:
    """Follows a file of (seconds, host, cpu) rows. Only they move its time."""

    def __init__(self, tocsin, rules=HOT, head="", sinks=OUT, source='event_time = "ts"\nidle = "never"'):
        self.tocsin = tocsin
        self.input = tocsin.write("in.jsonl", "")
        tocsin.write("fleet.toml", f'{head}\n[sources.m]\ntype = "file"\npath = "in.jsonl"\nfollow = true\n{source}\n'
                     f'schema = "ts TIMESTAMP, host STRING, cpu DOUBLE, port INT"\n{rules}\n{sinks}')
        self.start()

    def start(self):
        self.job = self.tocsin.start("run", "fleet.toml")
        self.job.wait_for(lambda: '"running"' in self.tocsin.run("ls", "--json").stdout)

    def send(self, *rows):
        with self.input.open("a") as file:
            file.writelines(json.dumps({"ts": stamp(at), "host": host, "cpu": cpu, "port": 22}) + "\n"
                            for at, host, cpu in rows)

    def feed(self, *rows, alert="hot"):
        """Sends rows, and waits until the alert has judged them. No other rows may be on their way."""
        judged = self.stats(alert)["in"] + len(rows)
        self.send(*rows)
        self.job.wait_for(lambda: self.stats(alert)["in"] == judged)

    def stats(self, node="hot"):
        return self.ask("stats", "--over", "0s")["nodes"][node]

    def say(self, command, *words):
        return self.tocsin.run(command, "fleet", *words).stdout

    def ask(self, command, *words):
        return json.loads(self.say(command, "--json", *words))

    def refuse(self, command, *words, status=2):
        return self.tocsin.run(command, "fleet", *words, status=status).stderr

    def pages(self, count=0):
        """Waits for that many. "+a" is a firing, and "-a" a resolution."""
        return [("-" if row["ends_at"] else "+") + row["labels"].get("host", "digest")
                for row in self.job.wait_for_rows(count)]

    def stop(self):
        self.job.stop()
        return self.pages()
