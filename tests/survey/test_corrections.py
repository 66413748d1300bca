"""`--corrections`, with files as a spreadsheet or a person writes them."""

import json

import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.surveying import Extras, publish

HEADER = "recording,species,maxn,name\n"


@pytest.fixture
def apply(kit, results):
    def run(text):
        file = results.parent / "review.csv"
        file.write_text(text, encoding="utf-8")
        publish(results, Extras(corrections=file))
        rows = kit.table(results / "maxn.csv")
        return {(row["recording"], row["species"]): list(row.values())[2:] for row in rows}

    return run


def test_accepting_changes_no_count(kit, results, apply):
    before = kit.tables(results)
    apply(HEADER + "reef,fish,3,\nday 2/sand,fish,0,fish\n")
    after = kit.tables(results)
    assert [name for name in before if before[name] != after[name]] == ["recordings.csv"]
    assert [row["counts_reviewed"] for row in kit.table(results / "recordings.csv")] == ["1", "0", "0", "1"]


def test_a_lower_count_and_a_name_reach_every_table(kit, results, apply):
    maxn = apply(HEADER + "reef,fish,2,Lutjanidae Lutjanus gibbus\nreef,crab,0,\n")
    name = "Lutjanidae Lutjanus gibbus"
    assert maxn["reef", name] == ["2", "2.000", "60", "1.25", "0.000"]
    assert maxn["reef", "crab"] == ["0", "", "", "0", ""]
    assert ("reef", "fish") not in maxn
    assert [row["species"] for row in kit.table(results / "detections.csv", recording="reef")] == [name] * 15
    assert {row["species"] for row in kit.table(results / "tracks.csv", recording="reef")} == {name}
    assert (results / "viame" / "reef.csv").read_text().count(name) == 15
    points = kit.table(results / "eventmeasure_Points.txt", OpCode="reef")
    assert [[point[rank] for rank in ("Family", "Genus", "Species")] for point in points] == [name.split()] * 2


def test_a_higher_count_and_a_second_species_belong_to_the_reviewed_frame(kit, results, apply):
    maxn = apply(HEADER + "GH010123,fish,6,\nGH010123,fish,1,eel\nreef,fish,3,\nGH010124,crab,2,\n")
    assert maxn["GH010123", "fish"][:3] == ["6", "3.000", "90"]
    assert maxn["GH010123", "eel"] == ["1", "3.000", "90", "", ""]
    assert maxn["GH010124", "crab"] == ["2", "", "", "", ""]
    points = kit.table(results / "eventmeasure_Points.txt", OpCode="GH010123", Species="fish")
    assert [point["Number"] for point in points] == ["1", "1", "1", "1", "2"]


def test_a_class_that_is_given_several_species_has_no_mean_count(kit, results, apply):
    maxn = apply(HEADER + "reef,fish,2,bream\nreef,fish,1,wrasse\n")
    assert [maxn["reef", name] for name in ("bream", "wrasse")] == [[n, "2.000", "60", "", ""] for n in "21"]
    assert {row["species"] for row in kit.table(results / "activity.csv", recording="reef")} == {"crab"}
    assert apply(HEADER + "reef,fish,2,bream\nreef,fish,0,wrasse\n")["reef", "bream"][3] == "1.25"


def test_several_species_that_the_first_release_stored_keep_their_figures(results, apply):
    check = next(scan.check for scan in Survey.load(results).scans() if scan.recording == "reef")
    (results / "store" / "review.json").write_text(json.dumps([["reef", 0, [["bream", 2], ["wrasse", 1]], check]]))
    assert apply(HEADER + "GH010124,fish,7,\n")["reef", "bream"][3] == "1.25"
    assert apply(HEADER + "reef,fish,2,bream\nreef,fish,1,wrasse\n")["reef", "bream"][3] == ""


def test_classes_given_one_name_add_up_frame_by_frame(apply):
    assert apply(HEADER + "reef,crab,2,fish\n")["reef", "fish"] == ["5", "2.000", "60", "3", "0.000"]


def test_reviews_add_up_and_can_be_taken_back(kit, results, apply):
    before = kit.tables(results)
    apply(HEADER + "reef,fish,2,\n")
    maxn = apply(HEADER + "GH010124,fish,7,\n")
    assert (maxn["reef", "fish"][0], maxn["GH010124", "fish"][0]) == ("2", "7")
    apply(HEADER + "reef,fish,,\nGH010124,fish,,\n")
    assert kit.tables(results) == before


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy review\r\n\r\nMaxN;Recording;Species;Name\r\n2,0; Reef ;FISH;Åborre\r\n;;;\r\n",
        'recording\tspecies\tmaxn\tname\tremark\nreef\tfish\t2\t"Åborre"\tsure\n',
    ],
)
def test_a_review_saved_by_a_spreadsheet_is_read(apply, text):
    assert apply(text)["reef", "Åborre"][0] == "2"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "reef,fish,1,\nwreck,fish,1,\n", r"review\.csv:3: .* no counts for the recording 'wreck'"),
        (HEADER + "reef,eel,1,\n", "no species 'eel'"),
        (HEADER + "reef,fish,-1,\n", "whole number"),
        (HEADER + "reef,fish,1.000,\n", "whole number"),
        (HEADER + "reef,fish,1,\nreef,fish,2,\n", "a second time"),
        (HEADER + "reef,fish,1,cod, young\n", "5 cells under a header of 4"),
        ("recording,species,maxn,check\nreef,fish,1,c0123456789\n", "reviews other counts"),
        ("a,b,c\n1,2,3\n", "is not a review"),
    ],
)
def test_a_faulty_review_is_refused_whole(kit, results, apply, text, cause):
    before = kit.tables(results)
    with pytest.raises(UodError, match=cause):
        apply(text)
    publish(results)
    assert kit.tables(results) == before


def test_a_count_is_recorded_at_its_own_time(apply):
    assert apply("recording,species,maxn,Time (s)\nreef,fish,5,0.65\n")["reef", "fish"][:3] == ["5", "0.667", "20"]
    with pytest.raises(UodError, match="was counted at a time_s of '90'"):
        apply("recording,species,maxn,time_s\nreef,fish,5,90\n")


def test_two_files_are_both_applied_and_an_old_one_given_again_overrules_nothing(uod, results, apply, tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + "reef,fish,7,\n")
    (tmp_path / "b.csv").write_text(HEADER + "GH010124,fish,8,\n")
    done = uod("survey", "--out", results, "--corrections", tmp_path / "a.csv", "--corrections", tmp_path / "b.csv")
    assert "reef: MaxN 7 fish" in done.stdout and "GH010124: MaxN 8 fish" in done.stdout
    apply(HEADER + "reef,fish,9,\n")
    outcome = publish(results, Extras(tmp_path / "a.csv"))
    assert outcome.maxn["reef"]["fish"] == 9 and "was applied before" in outcome.notes[0]


def test_spellings_are_one_species_or_a_question(results, apply):
    with pytest.raises(UodError, match="did you mean 'Bream' by 'breem'"):
        apply(HEADER + "reef,fish,3,Bream\nGH010124,fish,2,breem\n")
    assert ("GH010124", "Bream") in apply(HEADER + "reef,fish,3,Bream\nGH010124,fish,2,bream\n")
    (results / "species.csv").write_text("Bream\nBreem\n")
    assert ("GH010123", "Breem") in apply(HEADER + "GH010123,fish,2,breem\n")
