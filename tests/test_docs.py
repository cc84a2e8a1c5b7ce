import re

import pytest

from bluke_agents.training.runs.config import TrainConfig
from bluke_env.encoders import BUILT_IN_ENCODERS as BUILT_IN
from bluke_env.encoders.full_state import STATE_LAYOUT
from bluke_env.encoders.slots_v0 import SEAT, SIGNS, SITUATION
from bluke_env.encoders.standings import LEAD
from helpers import DATA, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples_in, PAGES)), ids=lambda page: page.name)
def test_the_python_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for example in examples_in(page):
        exec(
            compile(example.replace("minutes=2", "updates=2, ratings=1, final_deals=2"), page.name, "exec"),
            {"__name__": "example"},
        )
        assert capsys.readouterr().out, f"an example in {page.name} shows nothing"


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert all(f"(docs/{page.name})" in PAGES[0].read_text(encoding="utf-8") for page in PAGES[1:])


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_encoder_tables_are_true(name):
    encoder, page = BUILT_IN[name], text_of("encoders.md")
    assert f"| `{name}` | {encoder.version} | {' × '.join(map(str, encoder.layout.shape))} |" in page
    for layout in (encoder.layout, STATE_LAYOUT):
        assert set(layout.markdown().splitlines()) <= set(page.splitlines())


def test_the_tables_of_the_groups_within_slots_are_true():
    sections = dict(re.findall(r"^### (\w+)\n(.*?)(?=^#)", text_of("encoders.md"), re.DOTALL | re.MULTILINE))
    for name, layout in {"Signs": SIGNS, "Seat": SEAT, "Situation": SITUATION, "Lead": LEAD}.items():
        assert layout.markdown() in sections[name]


def settings_table():
    rows = []
    for name, field in TrainConfig.model_fields.items():
        default = {"hand_sizes": "the 25 hands"}.get(name, f"`{field.default}`").replace("`None`", "unset")
        rows.append(f"| `{name}` | {default} | {field.description} |")
    return "\n".join(rows)


def test_the_table_of_settings_is_true():
    assert settings_table() in text_of("training.md")


def test_the_sample_record_is_true():
    assert (DATA / "record-v1.jsonl").read_text() in text_of("records.md")
