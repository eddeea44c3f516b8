import json

import onnx
from click.testing import CliRunner

from tests.rules.inline import inline
from tools.scoreboard import classic

ACCEPTED = {"verdict": "accepted"}
REFUSED = {"verdict": "refused", "kind": "check", "op": "Relu", "message": "no\nway"}
#: The verdicts are made up, so that each kind of disagreement occurs.
MODELS = {
    "caught": ("y = Relu(%i32[2])", REFUSED, "parse"),
    "missed": ("y = Relu(%f32[2])", REFUSED, "ok"),
    "unread": ("y = Relu(%f32[2])", {"verdict": "misread"}, "ok"),
    "clean": ("y = Relu(%f32[2])", ACCEPTED, "ok"),
    "false": ("y = Relu(%i32[2])", ACCEPTED, "ok"),
    "double": ("y = Relu(%f64[2])", ACCEPTED, "ok"),
    "unbuilt": ("y = Relu(%i32[2])", ACCEPTED, "parse"),
}


def run(folder, *flags):
    return CliRunner().invoke(classic.main, [str(folder), "--cached", *flags], env={"ONNXLINT_CACHE": str(folder)})


def test_each_row_counts_its_own_models(tmp_path):
    for name, (text, _, _) in MODELS.items():
        onnx.save(inline(text, 17), tmp_path / f"{name}.onnx")
    for file, key, column in (("classic", "trt-8.6", 1), ("truth", "sm_89@rtx-1.7", 2)):
        verdicts = {f"{name}.onnx": {key: row[column]} for name, row in MODELS.items()}
        (tmp_path / f"{file}.json").write_text(json.dumps(verdicts))
    lines = run(tmp_path, "--split", "all").output.splitlines()
    assert [line.split("|")[2].strip() for line in lines[-5:]] == [
        "50.0% of 2",
        "- of 0",
        "0.0% of 1",
        "33.3% of 3",
        "33.3% of 3",
    ]
    assert {"missed  missed: Relu no way [8.6]", "misread unread [8.6]"} < set(lines)
    assert lines[0].startswith("false   false: operator-input-type")


def test_a_model_is_held_out_with_its_variants():
    splits = [{classic.is_held_out(f"m{n}{end}.onnx") for end in ("", ".const", "+scalar")} for n in range(30)]
    assert {frozenset(split) for split in splits} == {frozenset([True]), frozenset([False])}


def test_a_folder_without_verdicts_is_refused(tmp_path):
    assert "no classic.json" in run(tmp_path).output
    (tmp_path / "classic.json").write_text("{")
    assert "can't read the recorded verdicts" in run(tmp_path).output
