"""What a stop leaves unread is counted."""
import zmq

from network import start_udp, topology, udp_sender
from support import wait_until


def pause(tocsin, job):
    tocsin.run("pause", job.process.pid)


def test_datagrams(tocsin):
    job, port = start_udp(tocsin, lambda udp: topology(tocsin, f'{udp}\nformat = "text"'))
    sender = udp_sender(tocsin, port)
    sender.send(b"read")
    job.wait_for_rows(1)
    pause(tocsin, job)
    for _ in range(7):
        sender.send(b"unread")
    job.stop()
    assert "datagrams left unread at the stop, and lost: 7" in job.stderr
    assert "7 dropped" in job.stderr


def test_connections_whether_accepted_or_not(tocsin):
    port = tocsin.reserve_port()
    job = tocsin.start("run", topology(tocsin, f'type = "tcp"\nlisten = "{port}"\nformat = "text"'))
    finished, mid_line, later = (tocsin.connect(job, port) for _ in range(3))
    for sender, sent in (finished, b"a\n"), (mid_line, b"b\nhalf"), (later, b"c\n"):
        sender.sendall(sent)
    job.wait_for_rows(3)
    pause(tocsin, job)
    later.sendall(b"unread\n")
    tocsin.connect(job, port).sendall(b"never accepted\n")
    tocsin.connect(job, port)
    job.stop()
    assert "connections with input left unread at the stop, and lost: 3" in job.stderr


def test_messages(tocsin, peer):
    endpoint = f"tcp://127.0.0.1:{tocsin.reserve_port()}"

    def stop_with_unread():
        job = tocsin.start("run", topology(tocsin, f'type = "zmq"\nbind = "{endpoint}"\nformat = "text"'))
        pusher = peer(zmq.PUSH)
        pusher.connect(endpoint)
        pusher.send(b"read")
        job.wait_for_rows(1)
        pause(tocsin, job)
        pusher.send_multipart([b"one", b"message"])
        job.stop()
        pusher.close(linger=0)
        return "left unread" in job.stderr and job

    # Nothing shows when the message has reached the job's queue, so a stop that came first is repeated.
    assert "messages left unread at the stop, and lost: 1\n" in wait_until(stop_with_unread).stderr
