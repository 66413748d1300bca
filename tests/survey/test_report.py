"""The report, and whole reviews from the keyboard, in a real Chromium."""

import os
import shutil

import cv2
import numpy as np
import pytest

from uod_plugin.survey.surveying import Extras, publish


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("UOD_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs Chromium on the PATH, or in UOD_CHROMIUM")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """Offline. Any error, dialogue or request for other than a local file fails the test."""
    context = browser.new_context(offline=True, viewport={"width": 1366, "height": 768})
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialogue: (faults.append(dialogue), dialogue.dismiss()))
    page.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request))
    yield page
    context.close()
    assert faults == []


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def saved(page, folder):
    with page.expect_download() as download:
        press(page, "d")
    download.value.save_as(folder / "review.csv")
    return folder / "review.csv"


def test_the_page_alone_shows_each_count_with_its_frame_boxes_and_chart(page, surveyed, tmp_path):
    page.goto(shutil.copy(surveyed / "report.html", tmp_path / "alone.html").as_uri())
    assert page.inner_text("#summary") == "4 recordings, 3 with animals"
    assert page.locator("#list .number").all_inner_texts() == ["0", "4", "2", "3", "2"]
    press(page, "j")
    assert page.inner_text("#where") == "MaxN at 0:03.0, frame 90, 0:01.0 into GH020123.MP4"
    assert page.inner_text("#figures") == "MeanCount 1.75, first seen at 0:00.0"
    in_bar = "([x, y]) => document.querySelector('#chart .bars').isPointInFill(new DOMPoint(x, 4 - y))"
    assert [page.evaluate(in_bar, point) for point in ([8.5, 0.5], [8.5, 1.5], [9.5, 3.5])] == [True, False, True]
    boxes = page.locator("#boxes .counted").all()
    assert len(boxes) == 4
    for keys in ("Escape", "z"):
        press(page, keys)
        box, screen = boxes[0].bounding_box(), cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), 1)
        blue, _, red = screen[round(box["y"] + box["height"] / 2), round(box["x"] + box["width"] / 2)]
        assert (red > 200, blue < 50) == (True, True), "the box is not on the fish"
    assert box["width"] > 2 * 48


def test_a_whole_review_from_the_keyboard_reaches_the_tables(kit, uod, page, results, tmp_path):
    page.goto((results / "report.html").as_uri())
    press(page, "Enter")  # sand is empty
    press(page, "1 2 s")  # GH010123
    page.keyboard.type("Lutjanus gibbus\n")
    press(page, "r + + - o")  # GH010124
    page.keyboard.type("eel\n")
    press(page, "7 Escape Enter")  # reef's fish, after a slip
    assert page.inner_text("#reviewed") == "4 of 5 reviewed"
    page.reload()
    assert (page.inner_text("#reviewed"), page.input_value(".name")) == ("4 of 5 reviewed", "crab")
    press(page, "0 Enter")
    assert "All are reviewed" in page.inner_text("#message")

    uod("survey", "--out", results, "--corrections", saved(page, tmp_path))
    rows = kit.table(results / "maxn.csv")
    assert [(row["recording"], row["species"], row["maxn"]) for row in rows if row["maxn"] != "0"] == [
        ("GH010123", "Lutjanus gibbus", "12"),
        ("GH010124", "Lutjanus gibbus", "3"),
        ("GH010124", "eel", "1"),
        ("reef", "fish", "3"),
    ]

    page.evaluate("localStorage.clear()")  # as on a colleague's machine
    page.reload()
    assert page.locator("#list .number").all_inner_texts() == ["0", "12", "4", "3", "0"]
    press(page, "/ 0 1 2 3 Enter u")
    uod("survey", "--out", results, "--corrections", saved(page, tmp_path))
    assert kit.table(results / "maxn.csv", recording="GH010123", species="fish")[0]["maxn"] == "4"


def test_names_stay_text_in_the_page_and_in_a_spreadsheet(kit, uod, survey, page, tmp_path):
    species, recording = "=1+1</script><img src=x onerror=alert(1)>", '=SUM(1,2) <b>"#é%'
    named = '@cod", <i>x'
    kit.video(tmp_path / "in" / f"{recording}.mp4", 30, lambda n: kit.school(2) + kit.school(1, kit.GREEN))
    (tmp_path / "in" / "-<u>.mp4").touch()
    out = tmp_path / "<s>out"
    survey(tmp_path / "in", out, "--fps", 3, model=kit.detector(tmp_path / "<q>.onnx", [species, "+crab"]), ok=False)
    page.goto((out / "report.html").as_uri())
    assert page.locator("#list .title").all_text_contents() == ["-<u>", recording, recording]
    assert page.input_value(".name") == species
    press(page, "z")
    page.wait_for_selector("#sharp")  # the frame at full size is found by its name
    press(page, "Enter s")
    page.keyboard.type(named + "\n")
    press(page, "Home")
    assert "the file is empty" in page.inner_text("#remarks")
    assert page.locator("img, b, i, u, s, q").count() == 0

    review = saved(page, tmp_path)
    uod("survey", "--out", out, "--corrections", review, ok=False)
    assert [(row["recording"], row["species"]) for row in kit.table(out / "maxn.csv")] == [
        (f"'{recording}", f"'{species}"),
        (f"'{recording}", f"'{named}"),
    ]
    for table in (review, *out.glob("*.csv"), *out.glob("*.txt")):
        cells = [cell for row in kit.table(table) for cell in row.values()]
        assert cells or table.name == "left_out.csv"
        assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    viame = (out / "viame" / f"{recording}.csv").read_text()
    assert viame.count(species) == viame.count(f"'{species}") == 6


def test_a_change_made_after_saving_outlives_the_saved_file(page, results, tmp_path):
    page.goto((results / "report.html").as_uri())
    press(page, "+")
    review = saved(page, tmp_path)
    press(page, "+")
    publish(results, Extras(review))
    page.reload()
    assert page.locator("#list .number").first.inner_text() == "2"
    assert publish(results, Extras(saved(page, tmp_path))).maxn["day 2/sand"] == {"fish": 2}


def test_a_saved_review_does_not_undo_a_colleague_s_change(page, results, tmp_path):
    def colleague(maxn):
        (tmp_path / "theirs.csv").write_text(f"recording,species,maxn\nreef,fish,{maxn}\n")
        return publish(results, Extras(tmp_path / "theirs.csv"))

    colleague(7)
    page.goto((results / "report.html").as_uri())
    assert colleague(8).notes == ["reef: this review replaces an earlier one (7 fish)"]
    press(page, "+")
    maxn = publish(results, Extras(saved(page, tmp_path))).maxn
    assert (maxn["day 2/sand"]["fish"], maxn["reef"]["fish"]) == (1, 8)
