"""Footage in which nothing can be seen, time lapses and photos, votes, crops and seeking."""

import shutil
from fractions import Fraction
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from uod_plugin.common.errors import UodError
from uod_plugin.survey import crops, job, surveying
from uod_plugin.survey.exposure import fault_of
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.footage import Pictures
from uod_plugin.survey.surveying import Extras, Settings


def photo(path, image, taken=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if taken:
        exif[0x8769] = {0x9003: taken}
    Image.fromarray(image[..., ::-1]).save(path, quality=95, exif=exif)


@pytest.fixture(scope="module")
def field(kit, detector, tmp_path_factory):
    folder, out = tmp_path_factory.mktemp("field"), tmp_path_factory.mktemp("effort") / "out"
    rng = np.random.default_rng(0)

    def night(_number):
        return cv2.putText(rng.integers(0, 16, (128, 256, 3), np.uint8), "09:41", (4, 12), 0, 0.4, (255, 255, 255))

    def apart(number):
        return [kit.square(16 + 60 * (number % 4), 16 + 40 * row) for row in range(1 + (number == 2))]

    kit.video(folder / "black.mp4", 30, night)
    kit.video(
        folder / "dies.mp4", 120, lambda n: kit.school(2) if n < 30 or 60 <= n < 90 else kit.draw([], 255 * (n < 60))
    )
    kit.video(folder / "lapse.mp4", 4, apart, times_ms=range(0, 240_000, 60_000))
    kit.video(
        folder / "changes.mp4", 40, lambda n: [kit.square(40, 40, 0.7 + 0.2 * (n >= 20), (kit.RED, kit.GREEN)[n >= 20])]
    )
    for number in range(4):
        image = kit.draw(apart(number))
        photo(folder / "by exif" / f"IMG_{(9998 + number) % 10000:04d}.JPG", image, f"2027:01:31 23:59:5{number}")
        photo(folder / "by name" / f"20270131-1{number}0000.jpg", image if number else kit.draw([], 0))
        photo(folder / "untimed" / f"DSC{number}.jpg", image)
    (folder / "by name" / "20270131-140000.jpg").write_bytes(b"broken")
    photo(folder / "map.jpg", kit.draw([]))
    outcome = surveying.survey([folder], out, detector, Settings(3), Extras(video=True))
    return SimpleNamespace(
        folder=folder,
        out=out,
        outcome=outcome,
        maxn={row["recording"]: row for row in kit.table(out / "maxn.csv", species="fish")},
        recordings={row["recording"]: row for row in kit.table(out / "recordings.csv")},
    )


def test_black_footage_has_no_count_in_any_table(kit, field):
    assert "black: is black throughout, and so has no counts" in field.outcome.problems
    assert "black" not in field.maxn and not kit.table(field.out / "matrix.csv", sample="black")
    assert (field.recordings["black"]["status"], field.recordings["black"]["counted_s"]) == ("unusable", "0.000")
    assert kit.table(field.out / "survey_Metadata.csv", sample="black")[0]["successful_count"] == "No"


def test_a_light_that_dies_does_not_dilute_the_mean_count(kit, field):
    assert field.maxn["dies"]["mean_count"] == "2"
    stretches = [list(row.values())[1:] for row in kit.table(field.out / "left_out.csv", recording="dies")]
    assert stretches == [["1.000", "2.000", "blown out"], ["3.000", "4.000", "black"]]
    assert field.recordings["dies"]["counted_s"] == "2.000"
    assert any(note.startswith("dies: is black or blown out for 2 s") for note in field.outcome.notes)


def test_one_lit_fish_at_night_and_real_dim_footage_are_usable(kit, shared):
    assert fault_of(kit.draw(kit.school(1), 0)) == ""
    labelled = [file for name in ("kelp", "obsea") for file in sorted((shared / name).glob("images/*/*.jpg"))[::6]]
    assert len(labelled) > 100
    assert [file.name for file in labelled if fault_of(cv2.imread(str(file)))] == []


@pytest.mark.parametrize(
    ("name", "time_s", "mean"),
    [("lapse", "120.000", 5 / 4), ("by exif", "2.000", 5 / 4), ("by name", "7200.000", 4 / 3), ("untimed", "", 5 / 4)],
)
def test_time_lapses_and_photos_are_counted_without_a_neighbour(field, name, time_s, mean):
    row = field.maxn[name]
    assert (row["maxn"], row["frame"], row["time_s"]) == ("2", "2", time_s)
    assert float(row["mean_count"]) == pytest.approx(mean, abs=1e-4)
    assert (field.out / "frames" / f"{name}_f000002.jpg").exists()


def test_a_broken_photo_is_a_loss_and_a_lone_one_gets_a_note(field):
    assert any(problem.startswith("by name/20270131-140000.jpg: cannot be read") for problem in field.outcome.problems)
    assert any("map.jpg: was not counted" in note for note in field.outcome.notes)


def test_the_viame_file_of_photos_names_each_image(field):
    rows = (field.out / "viame" / "by exif.csv").read_text().splitlines()[1:]
    assert [row.split(",")[1:3] for row in rows[:3]] == [
        ["IMG_9998.JPG", "0"],
        ["IMG_9999.JPG", "1"],
        ["IMG_0000.JPG", "2"],
    ]


def test_a_fish_whose_class_changes_is_one_animal_of_the_class_that_its_track_votes_for(kit, field):
    assert field.outcome.maxn["changes"] == {"crab": 1}
    assert [row["boxes"] for row in kit.table(field.out / "tracks.csv", recording="changes")] == ["4"]


def test_four_classes_for_one_fish_are_one_fish(field):
    scan = next(scan for scan in Survey.load(field.out).scans() if scan.recording == "changes")
    boxes = scan.boxes.copy()
    boxes[scan.tracks > 0, 4:] = [(0.6, 0), (0.7, 1), (0.9, 2), (0.8, 3)]
    voted = type(scan)(scan.recording, scan.accounts, scan.fps, scan.samples, boxes, scan.tracks).recounted(0.5)
    assert voted.classes[voted.tracks > 0].tolist() == [2] * 4


def test_the_real_time_lapse_is_counted(kit, uod, shared, tmp_path):
    uod("survey", shared.parent / "cases" / "survey" / "time-lapse", "--out", tmp_path)
    [row] = kit.table(tmp_path / "maxn.csv")
    assert int(row["maxn"]) > 1 and float(row["time_s"]) % 60 == 0


def test_each_track_has_a_crop_of_its_clearest_box(field):
    survey = Survey.load(field.out)
    for recording, scan in zip(survey.recordings, survey.scans()):
        stored = survey.crops(recording)
        assert sorted(scan.tracks[stored.rows]) == sorted(set(scan.tracks) - {0})
        for row in stored.rows:
            image = cv2.imdecode(np.frombuffer(stored.jpeg(row), np.uint8), cv2.IMREAD_COLOR)
            channel = 1 if recording.name == "changes" else 2  # there, the green boxes score higher
            assert image[len(image) // 2, len(image) // 2, channel] > 200 and image[0, 0].max() < 90
        assert stored.jpeg(len(scan.boxes)) is None


def test_a_frame_too_large_to_hold_still_gives_its_crop(detector, field, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "HELD_BYTES", 1000)
    monkeypatch.setattr(job, "HELD_SIDE", 128)
    surveying.survey([field.folder / "changes.mp4"], tmp_path, detector, Settings(3))
    survey = Survey.load(tmp_path)
    stored = survey.crops(survey.recordings[0])
    image = cv2.imdecode(np.frombuffer(stored.jpeg(stored.rows[0]), np.uint8), cv2.IMREAD_COLOR)
    assert 8 < len(image) < 16 and image[len(image) // 2, len(image) // 2, 1] > 180


def test_crops_stay_within_their_memory(detector, field, tmp_path, monkeypatch):
    monkeypatch.setattr(crops, "MOST_BYTES", 2500)
    surveying.survey([field.folder / "untimed"], tmp_path, detector)
    survey = Survey.load(tmp_path)
    stored = survey.crops(survey.recordings[0])
    assert 0 < len(stored.rows) < 5 and sum(len(stored.jpeg(row)) for row in stored.rows) <= 2500


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "joined.ts", "avi", "h264"])
def test_any_frame_is_found_by_seeking(kit, detector, tmp_path, suffix):
    for chapter in (0, 1):
        scene = lambda n, chapter=chapter: [kit.square(n + 120 * chapter, 40)]  # noqa: E731
        video = kit.video(tmp_path / "in" / f"{chapter}.{suffix}", 60 if "joined" in suffix else 120, scene)
        if "joined" in suffix:
            video.write_bytes(
                video.read_bytes() + kit.video(tmp_path / "b.ts", 60, lambda n, s=scene: s(n + 60)).read_bytes()
            )
    (tmp_path / "sheet.csv").write_text("sample,path\na,in\n")
    surveying.survey([], tmp_path / "out", detector, Settings(1), deployments=tmp_path / "sheet.csv")
    survey = Survey.load(tmp_path / "out")
    with Pictures(survey.recordings[0], next(survey.scans()).accounts) as pictures:
        for number in (239, 0, 97, 98, 98, 119, 120, 201, 7):
            frame = pictures.at(number / 30)
            assert (frame.index, (frame.image[48, :, 2] > 135).argmax()) == (number, pytest.approx(number, abs=1))
            assert frame.time_s == pytest.approx(number / 30, abs=0.002)
        with pytest.raises(UodError, match="gives no frame"):
            pictures.at(9)


@pytest.mark.parametrize("evidence", ["other chapters", "preview", "none"])
def test_a_missing_chapter_keeps_its_place_on_the_clock(kit, detector, tmp_path, evidence):
    kit.video(tmp_path / "GH030005.MP4", 60, lambda n: kit.school(1 + (n >= 30)))
    if evidence != "none":
        kit.video(tmp_path / "GH010005.MP4", 90)
    if evidence == "preview":
        kit.video(tmp_path / "low.mp4", 60).rename(tmp_path / "GL020005.LRV")
    outcome = surveying.survey([tmp_path], tmp_path / "out", detector, Settings(3, start_s=1))
    rows = [(row["time_s"], row["frame"]) for row in kit.table(tmp_path / "out" / "maxn.csv", species="fish")]
    assert rows == {"other chapters": [("7.000", "210")], "preview": [("6.000", "180")], "none": []}[evidence]
    assert "chapter is missing" in outcome.problems[0]
    if evidence == "other chapters":
        assert kit.table(tmp_path / "out" / "recordings.csv")[0]["counted_s"] == "4.000"


def test_pixels_that_are_not_square_are_seen_and_drawn_in_their_true_shape(kit, detector, tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", rate=3)
        stream.width, stream.height, stream.codec_context.sample_aspect_ratio = 128, 128, Fraction(2)
        squeezed = np.ascontiguousarray(kit.draw(kit.school(1))[:, ::2])
        for _ in range(3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(squeezed, format="bgr24")))
        container.mux(stream.encode(None))
    surveying.survey([tmp_path / "a.mp4"], tmp_path / "out", detector, Settings(3), Extras(video=True))
    box = kit.table(tmp_path / "out" / "detections.csv")[0]
    assert [float(box[name]) for name in ("x1", "y1", "x2", "y2")] == pytest.approx([8, 16, 16, 32], abs=1)
    with av.open(str(tmp_path / "out" / "annotated" / "a.mp4")) as container:
        assert container.streams.video[0].sample_aspect_ratio == 2


def test_a_video_with_two_tracks_is_refused(kit, detector, tmp_path):
    with av.open(str(tmp_path / "GS010007.360"), "w", "mp4") as container:
        streams = [container.add_stream("libx264", rate=30, width=256, height=128) for _ in range(2)]
        for stream in streams:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(kit.draw([]), format="bgr24")) + stream.encode(None))
    shutil.copy(tmp_path / "GS010007.360", tmp_path / "GS020007.360")
    outcome = surveying.survey([tmp_path], tmp_path / "out", detector)
    assert outcome.maxn == {} and "several video tracks" in outcome.problems[0]
    assert len(kit.table(tmp_path / "out" / "recordings.csv")) == 1
