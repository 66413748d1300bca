"""What decisions do to the tables, with the log and no server."""

import shutil
import sqlite3
import uuid

import cv2
import numpy as np
import pytest

from uod_plugin.augment.scene import IGNORED
from uod_plugin.common.errors import UodError
from uod_plugin.learn.surveys import from_survey
from uod_plugin.review import views
from uod_plugin.review.grid import grid
from uod_plugin.review.reviewing import merge
from uod_plugin.review.session import Question, Session
from uod_plugin.species.examples import read_examples
from uod_plugin.survey.edits import Decision
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.names import mistaken_for, species_list
from uod_plugin.survey.surveying import Extras, Settings, publish, survey

MISSED = {"op": "add", "animal": "na", "sample": 13, "xyxy": [192, 56, 208, 72]}


def name(species, *animals, **more):
    return {"op": "name", "name": species, "animals": list(map(str, animals)), **more}


def reject(*animals, **more):
    return {"op": "reject", "animals": list(map(str, animals)), **more}


class Reviewer:
    def __init__(self, folder, who="A"):
        self.folder, self.session = folder, Session(Survey.load(folder), who, species_list(folder))

    def __call__(self, *edits, undoes=None, is_new=False):
        with self.session.current() as session:
            about = {"recording": session.survey.recordings[0].name, "check": session.sheets[0].check}
            edits = [{**about, **edit} for edit in edits]
            decision = Decision(id=uuid.uuid4().hex, who=session.who, edits=edits, undoes=undoes)
            session.decide(decision, is_new)
        return decision.id

    def see(self, view, *arguments):
        with self.session.current() as session:
            return view(session, *arguments)

    def grid(self, view="open"):
        return self.see(grid, lambda cards: None, view, None, {})


@pytest.fixture
def decide(results):
    return Reviewer(results)


@pytest.fixture
def counts(results, maxn):
    def read():
        publish(results)
        return maxn(results)

    return read


def test_rejecting_a_false_track_keeps_the_real_fish_and_moves_maxn(decide, counts):
    assert counts() == {"fish": (3, 1.0, round(30 / 18, 3))}
    decide(reject(2, 3))
    assert counts() == {"fish": (2, 4.0, round(21 / 18, 3))}


def test_each_animal_has_its_own_name_and_a_missed_peak_its_time(kit, results, decide, counts):
    decide(name("Bream", 1, 4), name("Wrasse", 2), reject(3))
    decide(MISSED, name("Bream", "na"))
    assert counts() == {"Bream": (3, 4.333, round(22 / 18, 3)), "Wrasse": (1, 1.0, round(6 / 18, 3))}
    assert [row["species"] for row in kit.table(results / "tracks.csv")] == ["Bream", "Wrasse", "Bream", "Bream"]
    assert "named or rejected 5 of the 5 tracks" in (results / "methods.md").read_text()
    assert {species: len(files) for species, files in read_examples(results / "examples").items()} == {
        "Bream": 3,
        "Wrasse": 1,
    }
    assert cv2.imread(str(results / "frames" / "bay_f000130.jpg"))[64, 200, 0] > 200

    peaks = {
        one["name"]: (one["maxn"], round(one["time"], 3), round(one["mean"], 3))
        for one in decide.see(views.summary, 0)["peaks"]
    }
    assert peaks == counts()
    report = (results / "report.html").read_text()
    assert "reached at 0:04.3 · MeanCount 1.22" in report and "<script" not in report

    decide(name("Wrasse", 4, was={"4": "Bream"}), reject("na", was={"na": "Bream"}))
    publish(results)
    assert {species: len(files) for species, files in read_examples(results / "examples").items()} == {
        "Bream": 1,
        "Wrasse": 2,
    }


def test_a_box_is_moved_or_removed_and_a_track_is_split(kit, results, decide, counts):
    decide(name("Bream", 1), reject(2, 3, 4))
    decide({"op": "split", "animal": "1", "sample": 12, "new": "nb"})
    decide(name("Wrasse", "nb", was={"nb": "Bream"}))
    decide(
        {"op": "remove", "animal": "1", "sample": 0}, {"op": "move", "animal": "1", "sample": 1, "xyxy": [-5, 2, 9, 8]}
    )
    assert counts() == {"Bream": (1, 0.333, round(11 / 18, 3)), "Wrasse": (1, 4.0, round(6 / 18, 3))}
    [moved] = kit.table(results / "detections.csv", frame="10")
    assert [float(moved[corner]) for corner in ("x1", "y1", "x2", "y2")] == [0, 2, 9, 8]


def test_a_mask_takes_what_stays_in_it_and_not_a_fish_that_swims_past(kit, surveyed_with, maxn, tmp_path):
    video = kit.video(tmp_path / "bay.mp4", 150, lambda n: [kit.square(120, 80), kit.square(40 + n, 40)])
    out = surveyed_with(video, tmp_path / "out")
    decide = Reviewer(out)
    decide({"op": "mask", "mask": "nm", "xyxy": [105, 30, 150, 110]})
    publish(out)
    assert maxn(out) == {"fish": (1, 0.0, 1)}
    decide({"op": "mask", "mask": "nm"})
    assert publish(out).maxn == {"bay": {"fish": 2}}


def test_the_frame_shown_is_the_clearest_that_reaches_maxn(kit, surveyed_with, tmp_path):
    video = kit.video(tmp_path / "bay.mp4", 60, lambda n: [kit.square(120, 80, 0.95 if n == 40 else 0.5)])
    out = surveyed_with(video, tmp_path / "out")
    decide = Reviewer(out)
    assert decide.see(views.summary, 0)["peaks"][0]["sample"] == decide.grid()["groups"][0]["cards"][0]["sample"] == 4
    assert "reached at 0:00.0, shown at 0:01.3" in (out / "report.html").read_text()


def test_tracks_that_can_change_a_maxn_come_first_and_the_rest_are_told_apart(decide):
    def animals(view):
        return [card["animal"] for group in decide.grid(view)["groups"] for card in group["cards"]]

    assert animals("open") == ["1", "2", "3", "4"]
    decide(name("Bream", 1, 2))
    assert (animals("open"), animals("rest")) == (["3"], ["4"])
    decide(name("Wrasse", 3))
    assert (animals("open"), animals("rest")) == ([], ["4"])


def test_an_undone_slip_leaves_what_others_decided_before_and_since(results, decide, counts):
    colleague = Reviewer(results, "B")
    colleague(name("Bream", 1))
    slip = decide(reject(1, 2, was={"1": "Bream"}))
    colleague(reject(3, 4))
    undoing = decide(undoes=slip)
    assert counts() == {"Bream": (1, 0.0, 1), "fish": (1, 1.0, 0.333)}
    decide(undoes=undoing)
    assert counts() == {}
    with sqlite3.connect(results / "store" / "review.sqlite") as log:
        assert [who for (who,) in log.execute("SELECT who FROM decisions ORDER BY time_ms")] == list("BABAA")


def test_copies_merge_to_the_same_tables_either_way_and_conflicts_are_shown(kit, uod, results, maxn, tmp_path):
    Reviewer(results)(name("Bream", 1))
    copy = shutil.copytree(results, tmp_path / "copy")
    ours, theirs = Reviewer(results), Reviewer(copy, "B")
    ours(name("Wrasse", 2), reject(3), MISSED, name("Bream", "na"))
    theirs(
        name("Goby", 2), name("bream", 4), {**MISSED, "animal": "nb", "xyxy": [190, 58, 207, 75]}, name("bream", "nb")
    )
    output = uod("review", results, "--merge", copy).output
    assert "bay: track 2 is Goby (B), and was Wrasse (A)" in output and output.count("conflict") == 1
    assert (merge(copy, [results]), merge(results, [copy])) == (1, 0)
    publish(copy)
    assert kit.tables(copy) == kit.tables(results)
    assert {species: figures[0] for species, figures in maxn(results).items()} == {"Bream": 3, "Goby": 1}

    [card] = ours.grid()["groups"][0]["cards"]
    assert card["sides"] == [{"name": "Goby", "who": "B"}, {"name": "Wrasse", "who": "A"}]
    ours(name("Wrasse", 2, was={"2": "Goby"}))
    assert (ours.grid()["groups"], publish(results).conflicts) == ([], [])


def test_another_survey_is_not_merged(kit, surveyed_with, results, tmp_path):
    other = surveyed_with(kit.video(tmp_path / "bay.mp4", 30, lambda n: kit.school(1)), tmp_path / "other")
    Reviewer(other)(name("Bream", 1))
    with pytest.raises(UodError, match="is no copy of"):
        merge(results, [other])


def test_spellings_are_one_species_or_a_question_and_no_name_is_refused(decide, counts):
    decide(name("Bream", 1))
    decide(name(" bream ", 4))
    with pytest.raises(Question, match="Bream"):
        decide(name("breem", 2))
    with pytest.raises(UodError, match="needs a name"):
        decide(name(" ", 2))
    decide(name("Breem", 2), is_new=True)
    decide(name("breem", 3))
    assert {species: figures[0] for species, figures in counts().items()} == {"Bream": 2, "Breem": 2}


@pytest.mark.parametrize(
    ("typed", "is_slip"),
    [("braem", True), ("brem", True), ("breams", True), ("Coris juliss", True), ("Coris sp B", False), ("cob", False)],
)
def test_a_slip_is_one_letter_in_a_long_word(typed, is_slip):
    assert bool(mistaken_for(typed, ["Bream", "Coris julis", "Coris sp A", "cod"])) == is_slip


@pytest.mark.parametrize(
    "text",
    [
        "Labridae Coris julis\n\nSparidae Sparus aurata\n",
        "\ufeffOur fish\r\n\r\nFamily;Genus;Species\r\nLabridae;Coris;julis\r\n;;\r\nSparidae;Sparus;Sparus aurata\r\n",
        "code,Name\n1,Labridae  Coris julis\n2,Sparidae Sparus aurata\n3,labridae coris julis\n",
        "sep=;\n# From the 2026 campaign\nLabridae Coris julis\nSparidae Sparus aurata\n",
        "Species name\nLabridae Coris julis\nSparidae Sparus aurata\n",
    ],
)
def test_a_species_list_is_read_as_people_keep_it(text, tmp_path):
    (tmp_path / "species.csv").write_bytes(text.encode())
    assert list(species_list(tmp_path)) == ["Labridae Coris julis", "Sparidae Sparus aurata"]


def test_typed_counts_and_named_animals_never_count_one_fish_twice(results, decide, counts, tmp_path):
    (tmp_path / "typed.csv").write_text("recording,species,maxn,name,time_s\nbay,fish,3,Bream,4.3\n")
    publish(results, Extras(tmp_path / "typed.csv"))
    decide(name("Wrasse", 2), reject(3), name("Bream", 1), MISSED, name("Bream", "na"))
    assert counts()["Bream"] == (3, 4.333, round(22 / 18, 3))


def test_a_threshold_that_would_change_reviewed_tracks_is_refused(results, decide, counts):
    decide(name("Bream", 4))
    with pytest.raises(UodError, match="which was reviewed"):
        publish(results, conf=0.6)
    publish(results, conf=0.45)
    assert counts()["Bream"][:2] == (1, 4.0)


def test_a_review_follows_a_recording_that_is_renamed_and_is_set_aside_for_another_window(original, results, decide):
    def run(start):
        (results.parent / "drops.csv").write_text(f"sample,path,start\n010,{original.parent / 'dives'},{start}\n")
        return survey(
            [], results, original.parent / "squares.onnx", Settings(3), deployments=results.parent / "drops.csv"
        )

    decide(name("Bream", 1, 4), reject(2, 3))
    outcome = run(2)
    assert outcome.maxn == {"010": {"fish": 2}} and "bay: its review is not applied" in outcome.notes[-1]
    outcome = run(0)
    assert outcome.maxn == {"010": {"Bream": 2}} and not any("not applied" in note for note in outcome.notes)


def test_learning_gets_named_animals_as_labels_and_no_unreviewed_one_as_background(results, decide):
    with pytest.raises(UodError, match="has no named animals"):
        from_survey(Survey.load(results))
    decide(
        name("Bream", 1), reject(3), {"op": "confirm", "sample": 4}, {**MISSED, "is_point": True}, name("Bream", "na")
    )
    labelled = from_survey(Survey.load(results))
    boxes = [
        sorted(zip((frame.xyxy[:, 0] * 256 / 4).round() * 4, frame.classes.tolist())) for frame in labelled.frames[-2:]
    ]
    assert boxes == [[(16, 0), (116, IGNORED)], [(16, 0), (116, IGNORED), (192, IGNORED)]]
    assert labelled.names == ["Bream"] and labelled.frames[-1].read()[64, 200, 0] > 200
    assert len(list(labelled.frames[-1].neighbours())) > 3
    assert [frame.negatives for frame in labelled.frames[-2:]] == [1, 0.5]  # only the first was confirmed


def test_a_count_that_unnamed_animals_could_raise_is_not_called_reviewed(results, decide):
    decide(name("Bream", 1, 2))
    assert publish(results).reviewed == 0
    assert (results / "report.html").read_text().count("can still change") == 1
    decide(reject(3))
    assert publish(results).reviewed == 1
    decide(name("Bream", 4))
    publish(results)
    assert "can still change" not in (results / "report.html").read_text()


def test_frames_to_label_have_the_review_s_boxes_and_names(results, decide):
    decide(name("Bream", 1, 4), name("Wrasse", 2), reject(3), MISSED, name("Bream", "na"))
    publish(results, Extras(to_label=3))
    assert "1: Bream\n  2: Wrasse" in (results / "to_label" / "data.yaml").read_text()
    labels = {file.stem: np.loadtxt(file, ndmin=2) for file in results.glob("to_label/labels/train/*")}
    assert labels.pop("bay_f000130")[:, 0].tolist() == [1, 1, 1]
    assert labels.pop("bay_f000030")[:, 0].tolist() == [1, 2], "the leaf was rejected"


def test_frames_that_repeat_a_doubt_do_not_rank_first(kit, surveyed_with, tmp_path):
    def scene(number):
        return [kit.square(16, 16, 0.5)] * (number < 120) + [kit.square(200, 96, 0.6)] * (number >= 180)

    out = surveyed_with(kit.video(tmp_path / "bay.mp4", 210, scene), tmp_path / "out", extras=Extras(to_label=2))
    assert sorted(int(file.stem[-6:]) >= 180 for file in out.glob("to_label/images/train/*")) == [False, True]


def test_the_chart_shows_the_true_losses_and_no_others(kit, surveyed_with, tmp_path):
    def scene(number):
        return kit.draw([], seabed=0) if 60 <= number < 90 else kit.school(1)

    out = surveyed_with(kit.video(tmp_path / "bay.mp4", 120, scene), tmp_path / "out")
    chart = Reviewer(out).see(views.recording, 0)
    assert chart["losses"] == [(0.5, 0.75, "black")] and chart["bars"]["fish"] == [(0, 0.5, 1), (0.75, 1, 1)]
    assert (out / "report.html").read_text().count('<rect class="loss"') == 1


def test_a_damaged_log_is_named_and_left_alone(results, decide):
    (results / "store" / "review.sqlite").write_bytes(b"not a database" * 99)
    with pytest.raises(UodError, match=r"review\.sqlite"):
        publish(results)
    assert (results / "store" / "review.sqlite").read_bytes() == b"not a database" * 99
