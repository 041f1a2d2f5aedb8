"""The manual: every example runs, in order and in this process, every link leads somewhere, and nothing is missing."""

import dataclasses
import importlib.util
import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import jfsl
from jfsl import registry
from jfsl.cli.main import app
from tests import manual_files
from tests.plugin_samples import command, forget_plugins

ROOT = Path(__file__).parent.parent
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
LONGEST_RUN = 200  # An example that states no more episodes than this runs as it is written.


def read(page):
    return (ROOT / page).read_text("utf-8")


def tokens(page):
    return MarkdownIt().enable("table").parse(read(page))


def examples(page):
    """Each Python block, and the arguments of each jfsl command in any other block of code."""
    for token in tokens(page):
        if token.info == "python":
            yield token.content
        elif token.type in ("fence", "code_block"):
            lines = re.findall(r"(?:^|&& |/bin/)jfsl (.*)", token.content.replace("\\\n", " "), re.MULTILINE)
            yield from (shlex.split(line, comments=True) for line in lines)


def shortened(words):
    """The same command with a tiny budget and a narrow network. Of two values of an option, the last counts."""
    if "--episodes" in words and int(words[words.index("--episodes") + 1]) <= LONGEST_RUN:
        return words
    if words[0] == "train":
        narrow = words[1] in ("glyphs", "omniglot", "cub") and not {"--init", "--recipe"} & set(words)
        return [*words, "--episodes=2", "--val-episodes=4", "--test-episodes=4", *["--set=encoder.width=4"] * narrow]
    in_episodes = words[0] == "evaluate" and not {"sorter", "--attributes"} & set(words)
    return [*words, "--episodes=8"] if in_episodes else words


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    manual_files.write_all(folder := tmp_path_factory.mktemp("manual"))
    return folder


@pytest.fixture
def follow(files, tmp_path, monkeypatch):
    """Runs a page from top to bottom, as its reader would, and gives the names that its Python blocks define."""
    monkeypatch.chdir(folder := shutil.copytree(files, tmp_path / "reader"))
    for name, reader in manual_files.NAMED_SETS.items():
        stand_in = dataclasses.replace(registry.DATASETS[name], reader=f"tests.manual_files:{reader}")
        monkeypatch.setitem(registry.DATASETS, name, stand_in)

    def run(page):
        names, failures = {}, {}
        for example in examples(page):
            if isinstance(example, str):
                if file := re.match(r"# (\w+\.py)\n", example):
                    Path(file[1]).write_text(example)
                else:
                    exec(compile(example, page, "exec"), names)
            elif manual_files.HAS_CELLS or not any(word.endswith(".h5ad") for word in example):
                if message := command(shlex.join(shortened(example))):
                    failures[shlex.join(example)] = message
                elif example[0] == "suggest":
                    manual_files.fill_in_labels(example[example.index("--out") + 1])
        assert not failures
        return names

    yield run
    forget_plugins(folder)


def readme(names):
    trained, baseline = names["run"].evaluation.results
    assert trained.accuracy > baseline.accuracy
    assert Path("model/model.json").exists() and "soft-kmeans" in Path("report.html").read_text("utf-8")


def chinese_readme(names):
    assert names["answers"].tolist() == ["物流", "质量"]
    assert pd.read_csv("结果.csv")["input"].tolist() == ["快递很慢", "刚到就坏了"]


def your_data(names):
    assert list(pd.read_csv("answers.csv"))[:3] == ["input", "label", "probability"]
    assert names["classifier"].classes_.tolist() == ["cards", "delivery", "login"]
    assert names["found"].of_class("rose")[0].name == "petal" and Path("importance.png").exists()
    assert names["unseen"].results[0]["accuracy"] > 0.9
    assert names["agent"].predict([[100.0]]) == pytest.approx(300_000, rel=0.05)
    assert names["tagger"].predict(["lost card"]).tolist() == [["card", "lost"]]


def experiments(names):
    written = [path.name for path in Path("tables").iterdir()]
    assert len(written) == 6 and all(f"`{name}`" in read("docs/experiments.md") for name in written)
    assert Path("report.html").exists()
    assert names["history"][0][1] == "train/loss" and len(names["results"]) == 6 and r"$\pm$" in names["latex"]


def extending(names):
    assert len(Path("idea.py").read_text().splitlines()) <= 20
    assert names["model"].spec.all_options == {"shrink": 1.0, "encoder.width": 32}
    assert names["model"].history[-1].score > 0.4
    assert names["unnamed"].spec.encoder_name == "custom"
    assert json.loads(Path("tuned/model.json").read_text())["encoder"] == "tuned"
    assert names["loss"] < 0.3 and names["gradients"]["words"].any()


OUTCOMES = {
    "README.md": readme,
    "README.zh-CN.md": chinese_readme,
    "docs/your-data.md": your_data,
    "docs/experiments.md": experiments,
    "docs/extending.md": extending,
}


@pytest.mark.parametrize("page", sorted({*OUTCOMES, *(page for page in PAGES if any(examples(page)))}))
def test_every_example_runs(page, follow):
    names = follow(page)
    if page in OUTCOMES:
        OUTCOMES[page](names)


def anchors(page):
    """As GitHub makes them."""
    found = tokens(page)
    titles = (found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_scripts_exist(page):
    inline = [child.attrs for token in tokens(page) for child in token.children or ()]
    for link in filter(None, (attributes.get("href") or attributes.get("src") for attributes in inline)):
        if "://" not in link:
            file, _, anchor = link.partition("#")
            target = (ROOT / page).parent / file if file else ROOT / page
            assert target.exists() and (not anchor or anchor in anchors(target)), link
    for module in re.findall(r"python -m (experiments[\w.]*)", read(page)):
        assert importlib.util.find_spec(module), module


@pytest.mark.parametrize("page", sorted(set(PAGES) - {"docs/api.md"}))
def test_no_example_escapes_in_another_kind_of_block(page):
    assert {token.info for token in tokens(page) if token.type == "fence"} <= {"python", "sh", "json", "text"}


def test_both_readmes_lead_to_every_page_and_give_the_same_two_commands():
    english, chinese = read("README.md"), read("README.zh-CN.md")
    assert all(f"({page})" in english and f"({page})" in chinese for page in PAGES if page.startswith("docs/"))
    commands = [re.findall(r"^python3 .*", text, re.MULTILINE) for text in (english, chinese)]
    assert len(commands[0]) == 2 and commands[0] == commands[1]


@pytest.mark.parametrize(("name", "entry"), [*registry.METHODS.items(), *registry.ENCODERS.items()])
def test_every_method_encoder_and_option_is_documented(name, entry):
    page = read("docs/methods.md")
    assert name in page and all(f"`{option}`" in page for option in entry.options)


def test_the_api_reference_is_current():
    current = runpy.run_path(str(ROOT / "docs/make_api.py"))["page"]() == read("docs/api.md")
    assert current, "Run: python docs/make_api.py"


def test_the_api_reference_has_every_command_and_public_name():
    sections = {part.partition("\n")[0]: part for part in read("docs/api.md").split("\n## ")}
    for each in app.registered_commands:
        assert f"### jfsl {each.name or each.callback.__name__}\n" in sections["Commands"]
    packages = {name for name in jfsl.__all__ if hasattr(getattr(jfsl, name), "__path__")}
    for module in [jfsl, *(getattr(jfsl, name) for name in packages)]:
        listed = re.findall(r"^(?:### [\w.]+\.|\| `)(\w+)", sections[module.__name__], re.MULTILINE)
        assert sorted(listed) == sorted(set(module.__all__) - (packages if module is jfsl else set()))


def test_the_citation_file_and_the_changelog_have_this_version():
    assert f"\nversion: {jfsl.__version__}\n" in read("CITATION.cff")
    assert f"\n## {jfsl.__version__}" in read("CHANGELOG.md")
