import cv2
import numpy as np
import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.species import SpeciesClassifier
from uod_plugin.species.examples import read_examples, remove_example, save_example
from uod_plugin.species.features import Embedder
from uod_plugin.species.ridge import RidgeClassifier

KINDS = ("barred", "plain", "spotted")


def drawn(kind, seed):
    """A fish of any size and heading, in water of any colour."""
    rng = np.random.default_rng(seed)
    skin = np.full((80, 160, 3), 200, np.uint8)
    for x in range(25, 140, 22):
        if kind == "barred":
            cv2.line(skin, (x, 0), (x, 80), (30, 30, 30), 9)
        for y in range(15, 80, 17) if kind == "spotted" else ():
            cv2.circle(skin, (x + int(rng.integers(-4, 5)), y), 4, (30, 30, 30), -1)
    body = cv2.ellipse(np.zeros((80, 160), np.uint8), (80, 40), (76, 32), rng.uniform(-8, 8), 0, 360, 1, -1)
    crop = np.where(body[..., None], skin, rng.integers(70, 130, 3)).astype(np.uint8)
    zoom = rng.uniform(0.5, 1.5)
    return cv2.resize(crop, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)[:, :: rng.choice((1, -1))]


@pytest.fixture(scope="module")
def packaged():
    return Embedder.packaged()


@pytest.fixture
def examples(tmp_path):
    for kind in KINDS:
        (tmp_path / kind).mkdir()
        for seed in range(3):
            cv2.imwrite(str(tmp_path / kind / f"{seed}.JPG"), drawn(kind, seed))
    return tmp_path


def test_three_examples_name_other_fish(examples):
    try:
        classifier = SpeciesClassifier(str(examples))
    except UodError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip("needs huggingface.co")
    wanted = list(KINDS) * 6
    names, scores = zip(*classifier.predict([drawn(kind, 10 + seed) for seed, kind in enumerate(wanted)]))
    assert list(names) == wanted and 0.5 < min(scores) <= max(scores) <= 1
    assert classifier.predict([]) == []


def test_without_a_network_the_error_is_short(python, examples, tmp_path_factory):
    offline = {"HF_HUB_CACHE": str(tmp_path_factory.mktemp("hub")), "HF_HUB_OFFLINE": "1"}
    code = f"from uod_plugin.species import SpeciesClassifier; SpeciesClassifier({str(examples)!r})"
    last = python("-c", code, env=offline, ok=False).stderr.splitlines()[-1]
    assert "UodError" in last and "could not be downloaded" in last and len(last) < 250


def test_the_packaged_backbone_puts_lookalikes_together(packaged):
    kinds = np.array(KINDS * 6)
    features = packaged(drawn(kind, seed) for seed, kind in enumerate(kinds))
    nearest = (features @ features.T - np.eye(len(kinds))).argmax(1)
    assert (kinds[nearest] == kinds).mean() > 0.8
    np.testing.assert_allclose(packaged([drawn(kinds[17], 17)])[0], features[17], atol=1e-3)


def test_a_crop_of_any_shape_has_features(packaged):
    features = packaged(np.zeros((*shape, 3), np.uint8) for shape in ((1, 1), (1, 900), (2000, 3)))
    np.testing.assert_allclose(np.linalg.norm(features, axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("crop", [np.zeros((0, 5, 3), np.uint8), np.zeros((5, 5), np.uint8), np.zeros((5, 5, 3)), None])
def test_what_is_no_crop_is_refused(packaged, crop):
    with pytest.raises(UodError, match="BGR array of uint8"):
        packaged([crop])


def test_a_damaged_example_and_an_empty_folder_are_named(examples, packaged):
    (examples / "plain" / "bad.png").write_bytes(b"")
    with pytest.raises(UodError, match=r"bad\.png: cannot be read"):
        SpeciesClassifier(examples, packaged)
    with pytest.raises(UodError, match="a folder of crops for each species"):
        SpeciesClassifier(examples / "plain", packaged)


def clusters(counts, seed):
    """Species that differ a little, under a strong change of light that they all share."""
    means, light = np.random.default_rng(0).normal(size=(2, len(counts), 200))
    rng, species = np.random.default_rng(seed), np.repeat(range(len(counts)), counts)
    rows = means[species] + rng.normal(size=(len(species), 200)) + 3 * rng.normal(size=(len(species), 1)) * light[0]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True), list(map(str, species))


@pytest.mark.parametrize("counts", [(2, 60, 5), (2000, 1500, 3)])
def test_a_rare_species_is_found_beside_common_ones(counts):
    asked, wanted = clusters((40, 40, 40), seed=2)
    names = [name for name, _ in RidgeClassifier(*clusters(counts, seed=1)).predict(asked)]
    assert np.equal(names, wanted).reshape(3, -1).mean(1).min() > 0.8


def test_one_example_one_species_and_contradictions_give_scores():
    one, other = np.eye(2, 8, dtype=np.float32)
    assert RidgeClassifier([one], ["a"]).predict([one, other]) == [("a", 1), ("a", 0)]
    assert [name for name, _ in RidgeClassifier([one, other], ["a", "b"]).predict([other, one])] == ["b", "a"]
    assert RidgeClassifier([one, one], ["a", "b"]).predict([one])[0][1] == 0.5


NAMES = [
    "../up",
    "/root",
    "..",
    ".hidden",
    "Lutjanus sp.",
    "a\\b:c*?",
    "NUL",
    "con.x",
    "50%2F",
    "__MACOSX",
    "タイ",
    "a\0",
]


@pytest.mark.parametrize("name", NAMES)
def test_any_name_comes_back_from_one_folder_inside(tmp_path, name):
    folder = tmp_path / "examples"
    file = save_example(folder, "../key", name, drawn("plain", 0))
    assert file.resolve().parent.parent == folder.resolve()
    assert not set(file.parent.name) & set('<>:"/\\|?*\0') and file.parent.name.strip(". ") == file.parent.name
    assert file.parent.name.split(".")[0].upper() not in ("NUL", "CON")
    assert read_examples(folder) == {name: [file]}


@pytest.mark.parametrize("name", ["", "  ", "é" * 128])
def test_a_name_that_no_folder_can_have_is_refused(tmp_path, name):
    with pytest.raises(UodError, match="needs a name of 1 to 255 bytes"):
        save_example(tmp_path, "key", name, drawn("plain", 0))
    assert not list(tmp_path.iterdir())


def test_a_renamed_animal_moves_and_the_users_own_examples_stay(examples):
    before, crop = read_examples(examples), drawn("plain", 9)
    save_example(examples, "dive 1, track 7", "barred", crop)
    file = save_example(examples, "dive 1, track 7", "plain", crop)
    assert read_examples(examples) == {**before, "plain": [*before["plain"], file]}
    assert np.array_equal(cv2.imread(str(file)), crop)
    remove_example(examples, "dive 1, track 7")
    assert read_examples(examples) == before


def test_spellings_are_one_species_and_stray_files_are_no_examples(tmp_path):
    for name in ("Sea bream/1.png", "sea_bream/day 2/1.png", "Sea bream/._1.png", "Sea bream/Thumbs.db", "loose.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert {name: len(files) for name, files in read_examples(tmp_path).items()} == {"Sea bream": 2}
