import subprocess
import sys
import tomllib
import zipfile

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.wheels import ROOT, built_wheel, tracked_files

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
NOT_INSTALLED = {"benchmarks", "deploy", "docs", "examples", "tests"}


def source_files():
    folders = {file.parts[0] for file in tracked_files() if file.match("*/__init__.py")}
    tops = (folders - NOT_INSTALLED) | {"__init__.py", "stack.py", "worker.py", "py.typed"}
    return [file for file in tracked_files() if file.parts[0] in tops]


def test_every_folder_of_source_is_a_listed_package():
    folders = {file.parent for file in source_files() if file.suffix == ".py"}
    packages = {".".join(("agent_reach", *folder.parts)) for folder in folders}
    assert packages == set(PYPROJECT["tool"]["setuptools"]["packages"])


def test_the_wheel_holds_the_source_and_nothing_else(tmp_path):
    with zipfile.ZipFile(built_wheel(tmp_path)) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == {f"agent_reach/{file}" for file in source_files()}


def test_every_dependency_is_pinned_within_its_range():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pairs = (line.split("==") for line in lines if line and not line.startswith("#"))
    pins = {canonicalize_name(name): version for name, version in pairs}
    project = PYPROJECT["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    for wanted in (Requirement(line) for group in groups for line in group):
        if wanted.name != project["name"]:
            assert pins[canonicalize_name(wanted.name)] in wanted.specifier, wanted


def test_importing_the_package_leaves_the_server_side_unloaded(tmp_path):
    script = "import agent_reach, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert {"agent_reach", "fastapi", "sqlalchemy"} & set(loaded.split()) == {"agent_reach"}
