#!/usr/bin/env python3
"""Makes docs/top.svg: runs shop.toml on made-up traffic, and draws what tmux captures of `tocsin top`."""
import json
import math
import os
import random
import re
import shutil
import subprocess
import tempfile
import threading
import time
import unicodedata
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Iterator

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PROGRAM = Path(os.environ.get("TOCSIN", ROOT / "build" / "tocsin")).resolve()
COLUMNS, ROWS, SECONDS = 124, 29, 25
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 18, 14
BACKGROUND, FOREGROUND, FAINT = "#14171c", "#d5d9e0", "#7d8590"
COLORS = {31: "#ff6b6b", 32: "#6bd98a", 33: "#f0c552", 36: "#5cc8e6"}
BOLD, DIM, REVERSE = 1, 2, 7
# The codes that each one of these ends.
RESETS = {0: {BOLD, DIM, REVERSE, *COLORS}, 22: {BOLD, DIM}, 27: {REVERSE}, 39: set(COLORS)}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(0.04 if self.path == "/audit" else 0)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def send_traffic(folder: Path) -> None:
    chance = random.Random(1)
    began = time.time()
    with (folder / "requests.jsonl").open("a") as requests, (folder / "logins.jsonl").open("a") as logins:
        while (now := time.time()) < began + SECONDS:
            for _ in range(int(120 + 70 * math.sin((now - began) / 2))):
                service = chance.choice(["cart", "search", "checkout", "catalog", "account"])
                status = 503 if chance.random() < (0.2 if service == "checkout" else 0.005) else 200
                print(json.dumps({"ts": now, "service": service, "status": status, "millis": 20}), file=requests)
            for _ in range(chance.randrange(2 if int(now - began) % 9 < 6 else 8) + 1):
                host = chance.choice([7, 41]) if chance.random() < 0.3 else chance.randrange(250)
                print(json.dumps({"ts": now, "ip": f"203.0.113.{host}", "ok": chance.random() < 0.5}), file=logins)
            requests.flush()
            logins.flush()
            time.sleep(0.01)


def capture(folder: Path, port: int) -> str:
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "TOCSIN_RUNTIME_DIR": str(folder / "run"),
                   "RECEIVER": f"http://127.0.0.1:{port}"}

    def tmux(*arguments: str) -> str:
        return subprocess.check_output(["tmux", "-S", str(folder / "tmux"), "-f", os.devnull, *arguments],
                                       env=environment, encoding="utf-8")

    shutil.copy(HERE / "shop.toml", folder)
    for name in ("requests.jsonl", "logins.jsonl"):
        (folder / name).touch()
    job = subprocess.Popen([PROGRAM, "run", "shop.toml"], cwd=folder, env=environment)
    try:
        while subprocess.run([PROGRAM, "stats", "shop"], env=environment, capture_output=True).returncode:
            if job.poll() is not None:
                raise SystemExit("the job did not start")
        tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), str(PROGRAM), "top", "shop")
        send_traffic(folder)
        tmux("send-keys", "b")
        time.sleep(0.2)
        screen = tmux("capture-pane", "-p", "-e", "-N")
        tmux("kill-server")
        return screen
    finally:
        job.kill()
        job.wait()


def read_runs(screen: str) -> Iterator[tuple[int, int, str, set[int]]]:
    """Gives the row, the column, the text and the graphic codes of each stretch of one style."""
    style: set[int] = set()
    for row, line in enumerate(screen.splitlines()):
        column = 0
        for codes, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
            if text:
                yield row, column, text, style
                column += len(text)
                continue
            for code in map(int, (codes or "0").split(";")):
                style = style - RESETS.get(39 if code in COLORS else code, set()) | {code}


def box(left: float, top: float, width: float, height: float, color: str) -> str:
    return f'<rect x="{left:.1f}" y="{top:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{color}"/>'


def draw_run(row: int, column: int, text: str, style: set[int]) -> Iterator[str]:
    """Words are placed one by one and bars are shapes, so that the columns line up in any font."""
    color = next((COLORS[code] for code in style if code in COLORS), FAINT if DIM in style else FOREGROUND)
    top = MARGIN + row * CELL_HEIGHT
    if REVERSE in style:
        yield box(MARGIN + column * CELL_WIDTH, top, len(text) * CELL_WIDTH, CELL_HEIGHT, color)
        color = BACKGROUND
    for word in re.finditer(r"[!-~]+|─+|\S", text):
        left, width = MARGIN + (column + word.start()) * CELL_WIDTH, len(word[0]) * CELL_WIDTH
        if unicodedata.name(word[0][0]).startswith("LOWER "):
            height = (ord(word[0]) - ord("▁") + 1) * CELL_HEIGHT / 8
            yield box(left, top + CELL_HEIGHT - height, width - 1, height, color)
        elif word[0][0] == "─":
            yield box(left, top + CELL_HEIGHT / 2, width, 1, color)
        else:
            weight = ' font-weight="bold"' if BOLD in style else ""
            yield (f'<text x="{left:.1f}" y="{top + 14}" textLength="{width:.1f}" fill="{color}"{weight}>'
                   f'{escape(word[0])}</text>')


def draw(screen: str) -> str:
    width, height = round(COLUMNS * CELL_WIDTH) + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN
    shapes = "\n".join(filter(None, ("".join(draw_run(*run)) for run in read_runs(screen))))
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
            'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14">\n<title>tocsin top</title>\n'
            f'<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>\n{shapes}\n</svg>\n')


def main() -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        screen = capture(Path(folder), server.server_port)
        server.shutdown()
    print(screen)
    (ROOT / "docs" / "top.svg").write_text(draw(screen), encoding="utf-8")


if __name__ == "__main__":
    main()
