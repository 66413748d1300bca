"""The real `uod review`, over HTTP."""

import http.client
import shutil
import signal

import cv2
import numpy as np
import psutil

from uod_plugin.survey.surveying import publish

BREAM = {"op": "name", "name": "Bream", "animals": ["1", "4"]}


def test_no_decision_is_lost_to_a_killed_server_or_to_two_tabs(uod, serve, results, maxn):
    server = serve(results)
    assert "is open in `uod review`" in uod("review", results, "--no-browser", ok=False).stderr
    for _ in range(2):  # as when the answer was lost
        assert server.post(BREAM, id="sentagain").ok
    assert server.post({"op": "reject", "animals": ["3", "4"]}, who="another tab").ok
    server.stop(signal.SIGKILL)
    assert maxn(results) == {"Bream": (1, 0.0, 1), "fish": (1, 1.0, 0.333)}, "the tables follow even so"

    server = serve(results)
    [card] = server.get("grid")["groups"][0]["cards"]
    assert (card["animal"], [side["name"] for side in card["sides"]]) == ("4", ["", "Bream"])
    assert server.get("status")["decisions"] == 2
    server.post({**BREAM, "was": {"4": ""}})
    server.wait_for_tables()
    assert maxn(results)["Bream"][:2] == (2, 4.0)
    assert "hold all decisions" in server.stop() and server.process.returncode == 0


def test_it_serves_its_own_page_alone_and_any_frame_but_no_file(serve, results):
    server = serve(results)
    listening = [one.laddr for one in psutil.Process(server.process.pid).net_connections() if one.status == "LISTEN"]
    assert listening == [("127.0.0.1", server.port)]
    for headers in ({"Origin": "https://example.org"}, {"Sec-Fetch-Site": "same-site"}, {"Host": "example.org"}):
        assert server.post(BREAM, headers=headers).status_code in (400, 403)
        assert server.http.get(f"{server.url}api/survey", headers=headers).status_code in (400, 403)
    assert server.post(BREAM, headers={"Content-Type": "text/plain"}).status_code == 415
    for path in ("/../app.py", "/%2e%2e%2fapp.py", "/survey.json", "/api/recordings/1", "/api/recordings/0/frames/18"):
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        connection.request("GET", path)
        assert connection.getresponse().status == 404
    faulty = [{**BREAM, "name": ""}, {**BREAM, "check": "other"}, {"op": "confirm", "sample": 18}, {"op": "drop"}]
    assert [server.post(edit).status_code for edit in faulty] == [400] * 4
    assert server.get("status")["decisions"] == 0

    def blue_at(query):
        content = server.http.get(f"{server.url}api/recordings/0/image?{query}").content
        return bool(cv2.imdecode(np.frombuffer(content, np.uint8), 1)[64, 200, 0] > 200)

    assert [blue_at(query) for query in ("time=4.29", "time=4.33", "time=4.36", "sample=13")] == [
        False,
        True,
        False,
        True,
    ]


def test_species_are_suggested_without_a_network_and_their_examples_name_another_survey(
    kit, uod, serve, surveyed_with, maxn, tmp_path
):
    video = kit.video(tmp_path / "bay.mp4", 30, lambda n: kit.school(4) + kit.school(3, kit.GREEN))
    out = surveyed_with(video, tmp_path / "out")
    second = shutil.copytree(out, tmp_path / "second")
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "nothing")}
    server = serve(out, suggest=True, env=offline)
    boxes = server.get("recordings/0/frames/0")["boxes"]
    red, green = ([box["animal"] for box in boxes if (box["xyxy"][1] < 40) == is_red] for is_red in (True, False))
    server.post({**BREAM, "animals": red[:1]}, {**BREAM, "name": "Wrasse", "animals": green[:1]})
    server.wait_for(lambda status: not status["suggestions"]["isBusy"] and status["tables"]["isCurrent"])
    groups = {
        one["name"]: (one["kind"], {card["animal"] for card in one["cards"]}) for one in server.get("grid")["groups"]
    }
    assert groups == {"Bream": ("suggested", set(red[1:])), "Wrasse": ("suggested", set(green[1:]))}
    assert "could not be downloaded" in server.get("status")["suggestions"]["note"]
    server.stop()
    assert {name: figures[0] for name, figures in maxn(out).items()} == {"fish": 5, "Bream": 1, "Wrasse": 1}

    uod("survey", "--out", second, "--species", out / "examples", env=offline)
    outcome = publish(second)
    assert (outcome.maxn, outcome.reviewed) == ({"bay": {"Bream": 4, "Wrasse": 3}}, 0)
    assert "example crops" in (second / "methods.md").read_text()
    assert publish(second, species="none").maxn == {"bay": {"fish": 7}}
