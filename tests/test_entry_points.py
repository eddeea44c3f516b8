"""Our reader of entry points agrees with the standard library's."""

import shutil
import sys
from importlib.machinery import PathFinder
from importlib.metadata import entry_points

import pytest

from onnxlint.check.entry_points import entry_modules

GROUP = "onnxlint.rules"
INSTALLED = {
    "first/Acme.Rules-2.0.dist-info": f"[console_scripts]\nx = tool:main\n\n[{GROUP}]\n# a = gone\nb=acme.new:X [e]\n",
    "first/develop.egg-info": f"[{GROUP}]\r\n  own rules = own\r\n[other]\r\nc = other\r\n",
    "second/acme_rules-1.0.dist-info": f"[{GROUP}]\nb = acme.shadowed\n",
}


@pytest.mark.parametrize("zipped", [False, True])
def test_it_finds_what_the_library_finds(tmp_path, monkeypatch, zipped):
    for name, text in INSTALLED.items():
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "entry_points.txt").write_bytes(text.encode())
        (tmp_path / name / "METADATA").write_text("Name: develop" if "develop" in name else "Name: acme-rules")
    (tmp_path / "second/bare-1.0.dist-info").mkdir()
    first = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "first") if zipped else str(tmp_path / "first")
    monkeypatch.setattr(sys, "path", [first, str(tmp_path / "missing"), str(tmp_path / "second")])
    monkeypatch.setattr(sys, "meta_path", [PathFinder])
    expected = sorted(entry.module for entry in entry_points(group=GROUP))
    assert sorted(entry_modules(GROUP)) == expected == ["acme.new", "own"]
