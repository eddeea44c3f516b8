import os

import pytest

from onnxlint.config.discovery import find_models
from onnxlint.errors import UsageError


def tree(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("*.onnx")


def found(root, *paths):
    return sorted(path.relative_to(root).as_posix() for path in find_models(paths or [root], []))


def test_environments_and_hidden_folders_are_skipped_but_ignored_models_are_not(tmp_path):
    tree(tmp_path, ".gitignore", "a.onnx", "mod\xe8les b/B.ONNX", "._a.onnx", "a.onnx.data", ".cache/c.onnx")
    tree(tmp_path, "env/pyvenv.cfg", "env/lib/d.onnx", "conda/conda-meta/history", "conda/e.onnx")
    assert found(tmp_path) == ["a.onnx", "mod\xe8les b/B.ONNX"]


def test_what_is_named_is_always_taken_once(tmp_path):
    tree(tmp_path, ".cache/c.onnx", "model.bin")
    named = [tmp_path / ".cache", tmp_path / "model.bin", tmp_path / ".cache" / "c.onnx"]
    assert found(tmp_path, *named) == [".cache/c.onnx", "model.bin"]


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_link_loops_end(tmp_path):
    tree(tmp_path, "models/a.onnx", "other/b.onnx")
    for name, target in {"self": ".", "up": "..", "loop": "loop", "linked": "../other"}.items():
        (tmp_path / "models" / name).symlink_to(target)
    assert found(tmp_path, tmp_path / "models") == ["models/a.onnx", "models/linked/b.onnx"]


def test_no_models_is_an_error(tmp_path):
    with pytest.raises(UsageError, match=r"no \.onnx files"):
        find_models([tmp_path], [])
