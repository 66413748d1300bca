import pytest

# Ultralytics is made to believe that it is online. Each attempt is recorded and fails before it leaves the process.
WATCHED = """
import socket, sys, threading
tried = []

def refuse(host, *args, **kwargs):
    if host in ("one.one.one.one", "dns.google"):
        return []
    tried.append(host)
    raise OSError("refused by the test")

socket.getaddrinfo = refuse
socket.socket.connect = lambda _socket, address: refuse(address[0])

from ultralytics.cfg import entrypoint
from ultralytics.utils import checks
entrypoint(" ".join(["yolo", *sys.argv[1:]]))
for thread in set(threading.enumerate()) - {threading.current_thread()}:
    thread.join(2)
print("attempts:", len(tried), "installs:", checks.AUTOINSTALL)
"""


@pytest.mark.parametrize("ours", [True, False])
def test_our_runs_send_and_fetch_nothing_where_stock_runs_do(ours, python, slim, quick, words, tmp_path):
    arguments = ["train", f"model={slim if ours else 'yolo11n.yaml'}", *words({**quick, "plots": ours})]
    last = python("-c", WATCHED, *arguments, cwd=tmp_path, env={"YOLO_OFFLINE": "0"}).stdout.splitlines()[-1]
    assert last.startswith("attempts:")
    assert ("attempts: 0 " in last, "installs: False" in last) == (ours, ours)


def test_ultralytics_platform_is_sent_weights_and_no_images(slim, tmp_path, monkeypatch):
    from ultralytics import YOLO
    from ultralytics.utils.callbacks import platform

    YOLO(slim)
    asked = []
    monkeypatch.setattr(platform, "_api_key", "key")
    monkeypatch.setattr(platform.LOGGER, "warning", asked.append)  # it stops at a file that is not there
    platform._upload_file(tmp_path / "train_batch0.avif", "reef", "run", visual=True)
    platform._upload_file(tmp_path / "best.pt", "reef", "run")
    assert len(asked) == 1 and "best.pt" in asked[0]
