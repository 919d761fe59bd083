"""The manual's examples run, and its tables name what the code has."""

import re
from pathlib import Path

import pytest

from nnunet_topo.experiment import load_experiment, packaged_names
from nnunet_topo.experiment.record import Loss, Network, Refinement, Training
from nnunet_topo.repair.recipe import Steps, read_recipe

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    for language, code in re.findall(r"```(python|yaml)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, {})
        else:
            (tmp_path / "example.yaml").write_text(code)
            (read_recipe if code.startswith("format:") else load_experiment)(tmp_path / "example.yaml")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_term_key_and_packaged_experiment_is_documented():
    pages = {
        "repair": [*Steps.model_fields],
        "losses": [*Loss.model_fields],
        "experiments": [*Network.model_fields, *Refinement.model_fields, *Training.model_fields, *packaged_names()],
    }
    for page, names in pages.items():
        text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
        assert [name for name in names if f"| `{name}` |" not in text] == []
