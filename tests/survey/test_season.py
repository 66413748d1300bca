"""A field season from one sheet, and its tables in R."""

import csv
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.survey import surveying
from uod_plugin.survey.counts import BOX, Animals, count
from uod_plugin.survey.scan import SAMPLE, Scan
from uod_plugin.survey.settings import Settings
from uod_plugin.survey.sheet import read_sheet

FPS, CHAPTER_S, WINDOW_S = 15, 4, 4.5
SPECIES = "Sparidae Chrysophrys auratus", "Portunidae"
CAMERAS = (
    (("Left/GH010042.MP4", "Left/GH020042.MP4", "Left/GH030042.MP4"), "Right/GH010077.MP4", "{}"),
    (("L031_MAH00398.MP4", "L031_MAH00399.MP4", "L031_MAH00400.MP4"), "R032_MAH01383.MP4", "{}/L031_*.MP4"),
    (("GOPR0007.MP4", "GP010007.MP4", "GP020007.MP4"), "right.mp4", "{}\\GOPR0007.MP4"),
)


@pytest.fixture(scope="module")
def season(kit, uod, tmp_path_factory):
    """Nine fish are on deck before each landing and after each window. Within it are 1 to 5, and in some a crab."""
    folder, rows, drops = tmp_path_factory.mktemp("season"), [], {}
    nine = kit.video(tmp_path_factory.mktemp("right") / "nine.mp4", 15, lambda n: kit.school(9), fps=FPS)
    for number in range(30):
        sample, start_s, (chapters, right, path) = f"{number:03d}", 0.6 + 0.22 * number, CAMERAS[number % 3]
        drops[sample] = drop = SimpleNamespace(start_s=start_s, fish=1 + number % 5, crabs=number % 2)
        for place, name in enumerate(chapters):

            def scene(frame, drop=drop, place=place):
                is_down = -0.01 <= place * CHAPTER_S + frame / FPS - drop.start_s < WINDOW_S
                return kit.school(drop.fish) + kit.school(drop.crabs, kit.GREEN) if is_down else kit.school(9)

            kit.video(folder / f"drop{number}" / name, CHAPTER_S * FPS, scene, fps=FPS)
        (folder / f"drop{number}" / right).parent.mkdir(exist_ok=True)
        shutil.copy(nine, folder / f"drop{number}" / right)
        start = f"0:{start_s:05.2f}" if number % 2 else f"{start_s:.2f}"
        rows.append((sample, path.format(f"drop{number}"), start, WINDOW_S / 60, "No-take", -34.1, "calm,\nclear"))
    shutil.copy(nine, folder / "forgotten.mp4")
    with (folder / "drops.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("OpCode", "Path", "Start", "Minutes", "status", "latitude_dd", "sea"), *rows])
    model, out = kit.detector(folder / "named.onnx", SPECIES), folder / "results"
    sheet = "--deployments", folder / "drops.csv", "--campaign", "2027-01_Bay"
    done = uod("survey", *sheet, "--out", out, "--model", model, "--fps", 3)
    return SimpleNamespace(drops=drops, out=out, done=done)


def test_each_deployment_is_counted_in_its_own_window_to_one_sample(kit, season):
    rows = {row["recording"]: row for row in kit.table(season.out / "recordings.csv")}
    assert list(rows) == list(season.drops)
    for sample, drop in season.drops.items():
        row = rows[sample]
        assert -0.003 <= float(row["first_sample_s"]) - drop.start_s < 1 / 3
        assert 0 < drop.start_s + WINDOW_S - float(row["last_sample_s"]) <= 1 / 3 + 0.003
        assert (row["status"], row["videos"], float(row["counted_s"])) == ("ok", "3", WINDOW_S)
    matrix = [list(row.values()) for row in kit.table(season.out / "matrix.csv")]
    assert matrix == [[sample, str(drop.fish), str(drop.crabs)] for sample, drop in season.drops.items()]


def test_the_run_says_each_window_and_what_it_left_out(season):
    assert "001: counting from 0.82 s, for 4.5 s" in season.done.stdout
    assert "000: is counted on its left camera, without GH010077.MP4" in season.done.stderr
    assert "no row of the sheet names forgotten.mp4" in season.done.stderr
    methods = (season.out / "methods.md").read_text()
    for fact in ("`named.onnx`", "3 frames a second", "30 gave counts", "2 min 15 s of video", "No count was reviewed"):
        assert fact in methods


def test_other_columns_are_carried(kit, season):
    wanted = {"latitude_dd": "-34.1", "sea": "calm,\nclear"}
    row = kit.table(season.out / "2027-01_Bay_Metadata.csv")[0]
    assert row == {"sample": "000", "successful_count": "Yes", "status": "No-take", **wanted}
    assert len(kit.table(season.out / "maxn.csv", status="No-take", **wanted)) == 60
    assert len(kit.table(season.out / "recordings.csv", status="ok", sheet_status="No-take", **wanted)) == 30


@pytest.fixture(scope="module")
def r():
    program = shutil.which("Rscript")
    if not program or subprocess.run([program, "-e", "library(vegan)"], capture_output=True).returncode:
        pytest.skip("needs R with vegan: apt-get install r-base-core r-cran-vegan")
    return lambda script, cwd: subprocess.check_output([program, "-e", script], cwd=cwd, text=True).splitlines()


def test_r_joins_every_count_to_the_metadata_and_runs_vegdist(r, season):
    script = """
        count <- read.csv("2027-01_Bay_Count.csv", colClasses = c(sample = "character"))
        metadata <- read.csv("2027-01_Bay_Metadata.csv", colClasses = c(sample = "character"))
        points <- read.delim("2027-01_Bay_Points.txt", colClasses = c(OpCode = "character"))
        sums <- aggregate(Number ~ OpCode + Filename + Frame + Family + Genus + Species, points, sum)
        both <- merge(count, sums, by.x = 1:4, by.y = c(1, 4:6))
        distances <- as.matrix(vegan::vegdist(read.csv("matrix.csv")[-1]))
        taxa <- unique(paste(count$family, count$genus, count$species))
        writeLines(c(nrow(count), nrow(merge(count, metadata)), sum(both$count == both$Number), distances[1, 2], taxa))
    """
    lines = r(script, season.out)
    assert lines[:3] == ["45"] * 3
    assert float(lines[3]) == (1 + 1) / (1 + 3)  # Bray-Curtis between (1, 0) and (2, 1)
    assert lines[4:] == [SPECIES[0], "Portunidae Unknown Unknown"]


def test_real_eventmeasure_points_give_the_maxn_that_r_computes(r, shared):
    [file] = (shared / "eventmeasure").glob("*_Points.txt")
    script = f"""
        points <- read.delim("{file.name}", quote = "")
        points$name <- paste(points$Family, points$Genus, points$Species)
        sums <- aggregate(Number ~ OpCode + name + Filename + Frame, points, sum)
        write.table(aggregate(Number ~ OpCode + name, sums, max), sep = ";", quote = F, row.names = F, col.names = F)
    """
    wanted = {tuple(line.split(";")[:2]): int(line.split(";")[2]) for line in r(script, file.parent)}
    with file.open(newline="") as stream:
        points = [row for row in csv.DictReader(stream, delimiter="\t") if row["Number"]]
    found = {}
    for code in {point["OpCode"] for point in points}:
        own = [point for point in points if point["OpCode"] == code]
        names, species = np.unique([f"{p['Family']} {p['Genus']} {p['Species']}" for p in own], return_inverse=True)
        frames, samples = np.unique([f"{p['Filename']} {p['Frame']}" for p in own], return_inverse=True)
        boxes = np.zeros(len(own), BOX)
        boxes["sample"], boxes["species"], boxes["number"] = samples, species, [int(p["Number"]) for p in own]
        scan = Scan(code, (), 1, np.zeros(len(frames), SAMPLE), np.zeros((0, 6)), np.zeros(0))
        found.update({(code, one.species): one.maxn for one in count(scan, Animals(tuple(names), boxes)).tallies})
    assert len(found) > 30 and max(found.values()) > 20
    assert found == wanted


def test_another_campaign_name_replaces_the_tables(results):
    surveying.publish(results, campaign="Bay")
    assert sorted(path.name for path in results.glob("*_[CM]*.csv")) == ["Bay_Count.csv", "Bay_Metadata.csv"]
    with pytest.raises(UodError, match="--campaign"):
        surveying.publish(results, campaign="../Bay")


@pytest.fixture(scope="module")
def drops(kit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("drops")
    video = kit.video(folder / "a [1].mp4", 20, fps=1, times_ms=range(0, 200_000, 10_000))
    for name in ("b/clip10.mp4", "b/clip9.mp4", "pair/cam1/x.mp4", "pair/cam2/y.mp4"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(video, folder / name)
    (folder / "bare").mkdir()
    return folder


def read(drops, text):
    (drops / "sheet.csv").write_bytes(text.encode())
    return read_sheet(drops / "sheet.csv", Settings())[0]


@pytest.mark.parametrize(
    "text",
    [
        "sample,path,start,minutes,depth\n010,a [1].mp4,1:30,0.5,-4.25\nÅ 2,b,,,\n",
        "\ufeffBay\r\n\r\nSample;PATH;Start;Minutes;depth;;\r\n010;a [1].mp4;90,0;0,5;-4,25;;\r\n;;;\r\nÅ 2;b/\r\n",
        'depth\tminutes\tstart\t path \tOpCode\n-4.25\t0.50\t00:01:30\t"./a [1].mp4"\t 010 \n\t\t\tb\\*.mp4\tÅ\xa02',
        'sep=,\r"sample","path","start","minutes","depth"\r"010", "a [1].mp4", 01:30.0, 0.5, -4.25\rÅ 2,b/clip*,,,\r',
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(drops, text):
    found = [(r.name, [v.name for v in r.videos], r.start_s, r.minutes, r.columns) for r in read(drops, text)]
    assert found == [
        ("010", ["a [1].mp4"], 90, 0.5, (("depth", "-4.25"),)),
        ("Å 2", ["b/clip9.mp4", "b/clip10.mp4"], None, None, (("depth", ""),)),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("two,c,,", "matches nothing"),
        ("two,bare,,", "holds no videos"),
        ("two,,,", "has no path"),
        (",b,,", "has no sample"),
        ("ONE,b,,", "same name as row 2"),
        ("two,a [1].mp4,,", "same footage and window as row 2"),
        ("two,b,1:30 AM,", "must look like 90"),
        ("two,b,1:75,", "must look like 90"),
        ("two,b,01:30:00,", "starts at 1 h 30 min, but its footage lasts"),
        ("two,b,,0", "must be a number above 0"),
        ("two,b,,1:00:00", "must be a number above 0"),
        ("two,b,,0,5", "5 cells under a header of 4"),
        ('two,"b,,\nthree,b,,', "a quote is not closed"),
        ("two,pair,,", "several cameras"),
    ],
)
def test_a_mistake_is_an_error_with_its_row_before_any_counting(detector, drops, tmp_path, row, cause):
    (drops / "sheet.csv").write_text(f"sample,path,start,minutes\none,a [1].mp4,,\n{row}\n")
    with pytest.raises(UodError, match=rf"sheet\.csv:3: .*{cause}"):
        surveying.survey([], tmp_path / "out", detector, deployments=drops / "sheet.csv")
    assert not (tmp_path / "out").exists()


def test_a_replicate_s_number_is_not_taken_for_the_right_camera(drops, tmp_path):
    for name in ("R1_L031.mp4", "R1_R032.mp4"):
        shutil.copy(drops / "a [1].mp4", tmp_path / name)
    assert [video.name for video in read(tmp_path, "sample,path\na,.\n")[0].videos] == ["R1_L031.mp4"]


def test_a_sheet_that_is_one_of_the_outputs_is_refused(detector, results):
    with pytest.raises(UodError, match="would be written over"):
        surveying.survey([], results, detector, deployments=results / "survey_Metadata.csv")


def test_one_video_in_two_windows_and_names_that_stay_text_inside_the_folder(kit, detector, tmp_path):
    kit.video(tmp_path / "in" / "a.mp4", 60, lambda n: kit.school(1 + n // 30))
    sheet, out = tmp_path / "in" / "sheet.csv", tmp_path / "deep" / "out"

    def run(start):
        sheet.write_text(f"sample,path,start,minutes\n../../x,a.mp4,0,0.01\n=1+1,a.mp4,{start},\n")
        return surveying.survey([], out, detector, Settings(3), deployments=sheet)

    assert run(1).maxn == {"../../x": {"fish": 1}, "=1+1": {"fish": 2}}
    assert [row["sample"] for row in kit.table(out / "matrix.csv")] == ["../../x", "'=1+1"]
    assert len(list(out.glob("viame/**/a.csv"))) == 2 and list(out.parent.iterdir()) == [out]
    assert run(0.5).notes == [
        "1 of 2 recordings were already done",
        "=1+1: its window has changed, so it was counted anew",
    ]


def test_a_draft_marks_chapters_and_pairs_guesses_the_landing_and_can_be_counted(kit, uod, detector, tmp_path):
    def texture(seed):
        return np.kron(np.random.default_rng(seed).integers(40, 200, (16, 32, 1)), np.ones((8, 8, 3))).astype(np.uint8)

    for side, first in (("Left", 354), ("Right", 911)):
        for chapter in range(3):
            scene = lambda n, at=10 * chapter: texture(0 if at + n / 2 >= 12 else 1 + max(2 * at + n, 8))  # noqa: E731
            kit.video(tmp_path / "dives" / "bay" / f"{side}_MAH{first + chapter:05d}.MP4", 20, scene, fps=2)
    uod("survey", "dives", cwd=tmp_path)
    with (tmp_path / "deployments.csv").open(encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    assert (row["path"], row["start"]) == ("dives/bay/Left_MAH*.MP4", "0:00:12")
    assert "look like chapters" in row["looks_like"] and "stereo pair" in row["looks_like"]
    assert "already exists" in uod("survey", "dives", cwd=tmp_path, ok=False).stderr
    outcome = surveying.survey([], tmp_path / "out", detector, Settings(1), deployments=tmp_path / "deployments.csv")
    assert list(outcome.maxn) == ["bay/Left_MAH00354"]

    notes = surveying.survey([tmp_path / "dives"], tmp_path / "plain", detector, Settings(0.2)).notes
    assert [("look like chapters" in note, "stereo pair" in note) for note in notes] == [(True, False), (False, True)]
    assert (tmp_path / "plain" / "deployments.csv").exists()


def test_a_deployment_that_the_sheet_calls_unsuccessful_is_no_sample_for_vegan(kit, detector, dives, tmp_path):
    rows = [f"a,{dives / 'reef.mp4'},Yes\n", f"b,{dives / 'GH010124.MP4'},NO\n"]
    (tmp_path / "drops.csv").write_text("sample,path,Successful_count\n" + "".join(rows))
    surveying.survey([], tmp_path / "out", detector, surveying.Settings(3), deployments=tmp_path / "drops.csv")
    assert (tmp_path / "out" / "matrix.csv").read_text() == "sample,fish,crab\na,3,2\n"
    assert "The effort was 4 s" in (tmp_path / "out" / "methods.md").read_text()
