"""The docs' examples run, the references are complete, and the packages depend on each other one way."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from PIL import Image, ImageFilter

import faceverify
from cameras import before_camera, on_a_phone
from faceverify.cli import cli as root_command
from forms import as_video, write_clip
from helpers import serving
from loopback import sharing

ROOT = Path(__file__).parent.parent
PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if re.search("```(sh|python)", page.read_text())]
ALL_PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "data/README.md"])


@pytest.fixture
def readers_folder(tmp_path, liveness_model, people_folder, ada, group, library):
    """The files that the examples mention."""
    for name, source in {"ada1": ada[0], "ada2": ada[1], "door": ada[2], "party": group}.items():
        Image.open(source).save(tmp_path / f"{name}.jpg", quality=95)
    for name, portrait in zip(("webcam", "webcam2", "webcam3"), ada[5:], strict=False):
        before_camera(portrait).save(tmp_path / f"{name}.jpg", quality=95)
    before_camera(ada[3]).filter(ImageFilter.GaussianBlur(9)).save(tmp_path / "blurred.jpg")
    (tmp_path / "door.mp4").write_bytes(as_video([before_camera(ada[6])] * 10))
    on_a_phone(ada[2]).save(tmp_path / "phone.jpg", quality=95)
    write_clip(tmp_path / "party.mp4", ada[:1])
    shutil.copytree(people_folder, tmp_path / "People", ignore=shutil.ignore_patterns("p05"))
    (tmp_path / "People" / "p04").rename(tmp_path / "People" / "Grace")
    (tmp_path / "Pictures").symlink_to("People")
    library.rename(tmp_path / "Photos")
    (tmp_path / "pairs.csv").write_text("a,b,same\nada1.jpg,ada2.jpg,1\nada1.jpg,Photos/b0.png,0\n")
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, readers_folder, request):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "no_proxy": "*",
    }

    def run_examples(text):
        for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
            command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
            done = subprocess.run(
                command, cwd=readers_folder, env=environment, capture_output=True, text=True, timeout=300
            )
            assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"

    if page.name in ("api.md", "deployment.md"):
        with serving("serve") as url:
            run_examples(page.read_text().replace("http://127.0.0.1:8000", url))
    elif page.name == "liveness.md":  # With the real model, which the page itself gets.
        del environment["FACEVERIFY_LIVENESS_MODEL"]
        with sharing(request.getfixturevalue("shared") / "models") as environment["FACEVERIFY_MODEL_SOURCE"]:
            run_examples(page.read_text())
    else:
        run_examples(page.read_text())


def commands(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield f"{prefix}{name}", command
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")


def test_every_command_is_documented_with_its_own_options():
    rows = [line.split(" | ") for line in (ROOT / "docs/cli.md").read_text().splitlines() if line.startswith("| `")]
    shared = {option for first, *_ in rows for option in re.findall(r"`(--[a-z-]+)", first)}
    undocumented = []
    for name, command in commands(root_command):
        own = [" ".join(row[:2]) for row in rows if re.search(f"`{name}(`| [A-Z[])", row[0])]
        options = [option.opts[0] for option in command.params if isinstance(option, click.Option)]
        undocumented += [name] * (not own and not isinstance(command, click.Group))
        undocumented += [f"{name} {one}" for one in options if one not in shared and f"`{one}`" not in " ".join(own)]
    assert undocumented == []


def public_things():
    for name in faceverify.__all__:
        yield name, getattr(faceverify, name)
    for kind in (faceverify.Gallery, faceverify.Pipeline):
        yield from ((f"{kind.__name__}.{name}", one) for name, one in vars(kind).items() if name[0] != "_")


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs/library.md").read_text()
    assert [name for name, _ in public_things() if not re.search(f"`{name.rpartition('.')[2]}[`(]", reference)] == []


def test_every_public_name_has_an_example_that_holds(readers_folder, monkeypatch):
    monkeypatch.chdir(readers_folder)
    with faceverify.Gallery("start.db") as start:
        start.enroll("Ada", ["ada1.jpg", "ada2.jpg"])
        start.index("Photos")
    names, runner = {name: getattr(faceverify, name) for name in faceverify.__all__}, doctest.DocTestRunner()
    for name, thing in public_things():
        with faceverify.Gallery(shutil.copy("start.db", "example.db")) as gallery:
            example = doctest.DocTestParser().get_doctest(thing.__doc__, names | {"gallery": gallery}, name, None, 0)
            assert example.examples, name
            runner.run(example, out=(report := []).append)
            assert report == []
        for sidecar in Path("Photos").glob("*.xmp"):
            sidecar.unlink()


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def test_links_between_the_docs_lead_to_a_page_and_a_heading():
    for page in ALL_PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in anchors, (page.name, file, anchor)


def test_the_readme_lists_every_page_and_the_source_names_no_other():
    pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
    assert (
        set(re.findall(r"docs/[\w-]+\.md", (ROOT / "README.md").read_text().partition("## Documentation")[2])) == pages
    )
    for folder in ("faceverify", "training", "ui", "benchmarks", "tests"):
        for file in (file for file in (ROOT / folder).rglob("*") if file.suffix in (".py", ".sql", ".js", ".md")):
            assert set(re.findall(r"docs/[\w-]+\.md", file.read_text())) <= pages, file


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_table_has_the_shape_of_its_header_and_is_no_copy_of_another(page):
    bodies = []
    for table in re.findall(r"(?:^\|.*\n)+", prose(page), re.MULTILINE):
        header, rule, *rows = (
            [cell.strip() for cell in re.split(r"(?<!\\)\|", row)[1:-1]] for row in table.splitlines()
        )
        assert rule == ["---"] * len(header) and rows and rows not in bodies, header
        assert [row for row in rows if len(row) != len(header)] == []
        bodies.append(rows)


def test_the_packages_depend_on_each_other_one_way():
    done = subprocess.run(
        [Path(sys.executable).with_name("lint-imports"), "--no-cache"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
