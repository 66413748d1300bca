def test_videos_whose_stems_differ_by_case_get_track_files_that_windows_keeps_apart(survey, kit, tmp_path):
    for name, fish in (("Reef.mp4", 1), ("reef.mkv", 2)):
        kit.video(tmp_path / "dives" / name, 30, lambda _, fish=fish: kit.school(fish))
    survey(tmp_path / "dives", tmp_path / "out")
    for pattern in ("viame/*.csv", "mot/*.txt", "frames/*.jpg"):
        assert len({file.name.lower() for file in (tmp_path / "out").glob(pattern)}) == 2, pattern
