from pathlib import Path

from click.testing import CliRunner

from tests.workflow.samples import save
from tools.rule_pages import main


def pages(*flags):
    return CliRunner().invoke(main, ["--folder", "pages", *flags])


def test_pages_are_written_and_checked():
    assert pages("--check").exit_code == 1
    assert pages().exit_code == pages("--check").exit_code == 0
    text = Path("pages/pool-batch-limit.md").read_text()
    assert "Cask Pooling Checker Execute Failure" in text
    assert "[pool-batch-limit](pool-batch-limit.md)" in Path("pages/README.md").read_text()

    save("pages/pool-batch-limit.md", text + "Edited.")
    save("pages/retired.md", text)
    save("pages/by-hand.md", "Mine.")
    assert ": pool-batch-limit.md, retired.md." in pages("--check").output
    assert "Wrote 1 of" in pages().output
    assert Path("pages/by-hand.md").exists() and not Path("pages/retired.md").exists()
