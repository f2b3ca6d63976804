import os
from pathlib import Path

import pytest

from ratinglab.atomic import atomic_write


def test_a_failure_leaves_what_was_there(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "file") as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_folder_replaces_an_empty_one_by_the_rules_of_windows(tmp_path, monkeypatch):
    def replace(source, target):
        if target.is_dir():
            raise PermissionError("Access is denied")
        os.rename(source, target)  # noqa: PTH104

    monkeypatch.setattr(Path, "replace", replace)
    (tmp_path / "model").mkdir()
    with atomic_write(tmp_path / "model") as partial:
        partial.mkdir()
        (partial / "file").write_text("new")
    assert (tmp_path / "model" / "file").read_text() == "new"
