"""Whole reviews in real browsers: by mouse, by touch and by keyboard, using only what the page shows."""

import os
import re
import shutil
import signal

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

RIGHT = {"Bream": (3, 4.333, round(22 / 18, 3)), "Wrasse": (1, 1.0, round(6 / 18, 3))}
GLANCE_MS = 450  # the page accepts nothing sooner after showing it
MISSED = 200 / 256, 64 / 128


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = os.environ.get("UOD_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs Chromium on the PATH, or in UOD_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Any error, dialogue or request to another place fails the test."""
    faults, pages = [], []

    def open_page(url, width=1366, height=768, **options):
        page = browser.new_page(viewport={"width": width, "height": height}, **options)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialogue: (faults.append(dialogue), dialogue.dismiss()))
        page.on("request", lambda one: one.url.startswith((url, "blob:", "data:")) or faults.append(one))
        page.goto(url)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert faults == []


@pytest.fixture
def assert_right(kit, results, maxn):
    def check(server):
        server.wait_for_tables()
        assert maxn(results) == RIGHT
        points = kit.table(results / "survey_Points.txt")
        assert [(one["Species"], one["Frame"]) for one in points] == [("Bream", "130")] * 3 + [("Wrasse", "30")]
        places = [float(one[axis]) for one in points for axis in ("ImageCol", "ImageRow")]
        assert places == pytest.approx([24, 24, 124, 24, 200, 64, 124, 104], abs=2)

    return check


def within(locator, x, y):
    box = locator.bounding_box()
    return {"x": x * box["width"], "y": y * box["height"]}


def saved(page, decisions):
    """Waits until the page has drawn what the last action did."""
    expect(page.locator("#toast")).to_contain_text(decisions)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


@pytest.mark.parametrize("how", ["click", "tap"])
def test_a_pointer_alone_gets_to_the_right_counts_times_and_points(visit, serve, results, assert_right, how):
    (results / "species.csv").write_text("name\nBream\nWrasse\n")
    server = serve(results)
    page = visit(server.url, *((820, 1180) if how == "tap" else (900, 700)), has_touch=how == "tap")

    def press(locator, **options):
        expect(locator).to_be_in_viewport(ratio=0.99)
        getattr(locator, how)(**options)

    def button(name):
        return page.get_by_role("button", name=name).first

    for cards, name, left in (((0, 3), "Bream", 2), ((0,), "Wrasse", 1), ((0,), "Not an animal", 0)):
        for card in cards:
            press(page.locator(".crop").nth(card))
        press(button(name))
        expect(page.locator(".crop")).to_have_count(left)
    press(page.get_by_role("link", name="Check the peaks"))
    expect(page.locator("#clock")).to_contain_text("/ 0:06.0")
    press(page.locator("#timeline"), position=within(page.locator("#timeline"), 4.3 / 6, 0.5))
    expect(page.locator("#clock")).to_contain_text("0:04.3")
    press(page.locator("#species").get_by_role("button", name="Bream"))
    press(page.locator("#canvas"), position=within(page.locator("#canvas"), *MISSED))
    expect(page.locator("#present")).to_have_text("Here: 3 Bream")
    press(button("Undo"))
    expect(page.locator("#present")).to_have_text("Here: 2 Bream")
    press(button("Redo"))
    saved(page, "Redone")

    page.wait_for_timeout(GLANCE_MS)
    if how == "click":
        page.locator("#confirm").dblclick(delay=60)
    else:
        press(page.locator("#confirm"))
    expect(page.locator("#present")).to_contain_text("1 Wrasse")
    page.wait_for_timeout(GLANCE_MS)
    assert len(server.get("recordings/0")["toCheck"]) == 1, "a frame was accepted unseen"
    press(page.locator("#confirm"))
    expect(page.locator("#results td")).to_have_text(["30:04.3", "10:01.0"])
    assert_right(server)


def test_the_keyboard_alone_does_too_and_outlasts_a_killed_server(visit, serve, results, assert_right):
    server = serve(results)
    page = visit(server.url)

    def press(keys):
        for key in keys.split():
            page.keyboard.press(key)

    expect(page.locator(".crop")).to_have_count(4)
    press("ArrowRight n")
    page.keyboard.type("Bream\n")
    saved(page, "Named 1 Bream")
    press("ArrowRight n")
    page.keyboard.type("Wrasse\n")
    saved(page, "Named 1 Wrasse")
    server.stop(signal.SIGKILL)
    press("ArrowRight x")
    expect(page.locator("#alert")).to_contain_text("not saved yet")
    server = serve(results, port=server.port)
    saved(page, "Rejected 1")
    press("p")
    expect(page.locator("#clock")).to_contain_text("0:04.0")
    press("n")
    page.keyboard.type("breem\n")
    expect(page.locator("#question")).to_contain_text("very like “Bream”")
    press("Enter")
    saved(page, "Named 1 Bream")
    press("ArrowRight")
    expect(page.locator("#clock")).to_contain_text("0:04.3")
    press("1 a" + " ArrowRight" * 36 + " Enter")
    saved(page, "Added a box")
    assert_right(server)


def test_a_number_key_keeps_its_species(visit, serve, results, maxn):
    (results / "species.csv").write_text("name\nBream\nWrasse\n")
    server = serve(results)
    page = visit(server.url)
    for left in (3, 1):  # the second bream can then raise no MaxN
        page.locator(".crop").first.click()
        page.keyboard.press("2")
        expect(page.locator(".crop")).to_have_count(left)
        saved(page, "Named 1 Wrasse")
    server.stop()
    assert maxn(results)["Wrasse"][0] == 2


def test_the_player_plays_and_its_boxes_are_dragged_split_and_masked(kit, visit, serve, results, maxn):
    server = serve(results)
    page = visit(server.url)
    page.locator(".card a").nth(1).click()
    expect(page.locator(".box.selected")).to_have_count(1)

    def drag(start, end):
        box = page.locator("#canvas").bounding_box()
        for (x, y), then in ((start, page.mouse.down), (end, page.mouse.up)):
            page.mouse.move(box["x"] + x / 256 * box["width"], box["y"] + y / 128 * box["height"], steps=2)
            then()

    drag((124, 104), (104, 84))
    saved(page, "Moved a box")
    page.click("#forward")
    expect(page.locator("#clock")).to_contain_text("0:01.3")
    page.click("#split")
    saved(page, "Split a track")
    page.click("#remove")
    saved(page, "Removed a box")
    page.click("#mask")
    drag((200, 80), (250, 125))
    saved(page, "mask")
    page.click("#play")
    expect(page.locator("#clock")).to_have_text(re.compile(r"^0:0[4-6]"))
    server.stop()
    assert maxn(results) == {"fish": (2, 1.0, round(26 / 18, 3))}
    assert [row["boxes"] for row in kit.table(results / "tracks.csv")] == ["18", "1", "3", "4"]
    assert float(kit.table(results / "detections.csv", track="2")[0]["x1"]) == pytest.approx(96, abs=1.5)


def test_names_stay_text_in_both_pages_and_in_a_spreadsheet(kit, visit, serve, surveyed_with, tmp_path):
    species, recording = "=1+1</title><img src=x onerror=alert(1)>", '=SUM(1,2) <u>"#é%'
    out = surveyed_with(kit.video(tmp_path / f"{recording}.mp4", 30, lambda n: kit.school(2)), tmp_path / "<s>out")
    server = serve(out, "--who", "<q>")
    page = visit(server.url)
    page.locator(".crop").first.click()
    page.fill("#name", species)
    page.keyboard.press("Enter")
    saved(page, species)
    for screen, shown in (("peaks", ".box .label"), ("results", "thead")):
        page.click(f"nav [href='#{screen}']")
        expect(page.locator(shown)).to_contain_text(species)
        assert page.locator("[onerror], u, s, q").count() == 0
    server.stop()
    report = visit(shutil.copy(out / "report.html", tmp_path / "alone.html").as_uri())
    expect(report.locator("thead")).to_contain_text(species)
    assert report.locator("[onerror], u, s, q, script, input, button").count() == 0
    report.wait_for_load_state()
    expect(report.locator("img").first).to_have_js_property("naturalWidth", 256)
    for table in (*out.glob("*.csv"), *out.glob("*.txt")):
        assert not any(cell.startswith("=") for row in kit.table(table) for cell in row.values())
    assert kit.table(out / "maxn.csv", recording=f"'{recording}", species=f"'{species}")


def test_firefox_gets_to_the_right_counts_times_and_points(serve, results, assert_right):
    webdriver = pytest.importorskip("selenium.webdriver")
    from selenium.webdriver.support.ui import WebDriverWait

    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and driver):
        pytest.skip("needs Firefox and geckodriver on the PATH")
    server, options = serve(results), webdriver.FirefoxOptions()
    options.binary_location = program
    for argument in ("-headless", "--width=1366", "--height=860"):
        options.add_argument(argument)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as firefox:

        def find(selector):
            return firefox.find_elements("css selector", selector)

        def wait_for(selector, text):
            script = "return document.body.ariaBusy != 'true' && document.querySelector(arguments[0]).textContent"
            WebDriverWait(firefox, 30, 0.1).until(lambda _: text in (firefox.execute_script(script, selector) or ""))

        def click_at(selector, x, y):
            [element] = find(selector)
            offset = round((x - 0.5) * element.size["width"]), round((y - 0.5) * element.size["height"])
            webdriver.ActionChains(firefox).move_to_element_with_offset(element, *offset).click().perform()

        firefox.get(server.url)
        wait_for("#views", "MaxN 4")
        for cards, name in (((0, 3), "Bream"), ((0,), "Wrasse")):
            for card in cards:
                find(".crop")[card].click()
            find("#name")[0].send_keys(name, webdriver.Keys.ENTER)
            wait_for("#toast", name)
        find(".crop")[0].click()
        find("#reject")[0].click()
        wait_for("#guide", "Check the peaks")
        find("#guide a")[0].click()
        wait_for("#clock", "/ 0:06.0")
        click_at("#timeline", 4.3 / 6, 0.5)
        wait_for("#clock", "0:04.3")
        find("#species button")[0].click()
        click_at("#canvas", *MISSED)
        wait_for("#present", "3 Bream")
    assert_right(server)


def test_cards_that_stay_are_not_drawn_anew_and_the_end_names_its_scope(visit, serve, results):
    page = visit(serve(results).url)
    expect(page.locator(".crop")).to_have_count(4)
    last = page.locator(".crop img").last.element_handle()
    page.locator(".crop").first.click()
    page.get_by_role("button", name="Not an animal").click()
    expect(page.locator(".crop")).to_have_count(3)
    assert last.evaluate("picture => picture.isConnected")
    expect(page.locator(".crop").first).to_have_attribute("tabindex", "0")
    page.get_by_role("button", name="Select all").click()
    page.get_by_role("button", name="Not an animal").click()
    expect(page.locator("#guide h2")).to_have_text("No animal is left to name")
    page.locator("#only").select_option(label="bay")
    expect(page.locator("#guide h2")).to_have_text("No animal is left to name in this recording")
