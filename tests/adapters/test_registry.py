import pytest

from agent_reach.adapters.registry import BUILT_IN, load_adapter


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_built_in_loads_and_declares_its_modes(name):
    assert load_adapter(name).modes


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(LookupError, match=r"'pigeon'.*webhook"):
        load_adapter("pigeon")


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(name, source):
        info = tmp_path / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[agent_reach.adapters]\n{name} = {name}:Plug\n")
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)

    return install


def test_a_plug_in_is_found_by_its_entry_point(install):
    install("pigeon", "class Plug: ...")
    assert load_adapter("pigeon").__module__ == "pigeon"


@pytest.mark.parametrize(("module", "advice"), [("paho", r"\[mqtt\] extra"), ("wings", "wings")])
def test_what_is_missing_is_named(install, module, advice):
    install("dodo", f"raise ModuleNotFoundError(name={module!r})")
    with pytest.raises(LookupError, match=advice):
        load_adapter("dodo")
