"""A program that follows the manual keeps working, or else the changelog has its upgrade step.

The manual is every name and parameter of the reference pages, which list what each release froze.
"""

import json
import pkgutil
import re

import pytest

import fastcrf
from tests.support.paths import RELEASES, ROOT
from tools import record_release

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")

# What has changed since each release on purpose: {name: words of its upgrade step in the changelog}.
BREAKS = {
    "455e211": {
        "fastcrf.TextCRF": '`tokenizer="auto"`',
        "fastcrf.torch.TransformerCRF": '`scheme="BIO"`',
        "fastcrf.torch.TransformerCRF.from_pretrained": '`scheme="BIO"`',
        "fastcrf.image.DenseCRF": "spatial=(3, 3), bilateral=(80, 13, 10)",
    }
}


def keeps_parameters(old, new):
    """Each is a list of [name, kind, default]. A parameter that was required may gain a default."""
    required = [name for name, _, default in old if default is None]
    new = [[name, kind, None if name in required else default] for name, kind, default in new]
    positional = [each for each in old if each[1] in POSITIONAL]
    added = [each for each in new if each not in old]
    is_optional = all(default is not None or kind.startswith("VAR_") for _, kind, default in added)
    return new[: len(positional)] == positional and [each for each in new if each in old] == old and is_optional


def broken_promises(old, new):
    """The names that a program written for `old` could no longer use as it did."""

    def is_kept(name):
        if name not in new:  # a setting of an estimator need be no attribute of its class
            owner, _, member = name.rpartition(".")
            return old[name] is None and any(member == each[0] for each in new.get(owner) or ())
        if isinstance(old[name], list):
            return isinstance(new[name], list) and keeps_parameters(old[name], new[name])
        return old[name] is None or old[name] == new[name]

    def command_of(name):
        return name.rpartition(" ")[0]

    commands = {command_of(name) for name in old if " " in name}
    newly_required = [
        name for name in new.keys() - old.keys() if command_of(name) in commands and new[name]["required"]
    ]
    return [name for name in old if not is_kept(name)] + newly_required


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_releases_names_parameters_and_flags_stay_or_have_an_upgrade_step(release):
    frozen = json.loads((release / "api.json").read_text(encoding="utf-8"))
    breaks = BREAKS.get(release.name, {})
    assert sorted(broken_promises(frozen, record_release.describe_api())) == sorted(breaks)
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert [name for name, step in breaks.items() if step not in changelog] == []


@pytest.mark.parametrize(
    ("function", "is_kept"),
    [
        (lambda a, b=1, *, c=2: None, True),
        (lambda a, b=1, d=0, *, e=0, c=2, **more: None, True),
        (lambda a=0, b=1, *, c=2: None, True),
        (lambda a, b, *, c=2: None, False),
        (lambda x, b=1, *, c=2: None, False),
        (lambda a, d=0, b=1, *, c=2: None, False),
        (lambda a, b=3, *, c=2: None, False),
        (lambda a, *, b=1, c=2: None, False),
        (lambda a, /, b=1, *, c=2: None, False),
        (lambda a, b=1: None, False),
        (lambda a, b=1, *, c=2, d: None, False),
    ],
)
def test_a_changed_signature_is_noticed(function, is_kept):
    old, new = ({"f": record_release.describe_parameters(each)} for each in (lambda a, b=1, *, c=2: None, function))
    assert broken_promises(old, new) == ([] if is_kept else ["f"])


def test_a_lost_name_and_changed_flags_are_noticed():
    optional, required = ({"required": each, "default": None} for each in (False, True))
    old = {"lost": None, "fastcrf tag --kept": optional, "fastcrf tag --changed": optional}
    new = {"fastcrf tag --kept": optional, "fastcrf tag --changed": required, "fastcrf tag --needed": required}
    new |= {"fastcrf tag --free": optional, "fastcrf other path": required}
    assert broken_promises(old, new) == ["lost", "fastcrf tag --changed", "fastcrf tag --needed"]


def test_a_setting_may_leave_its_class_and_no_other_member():
    settings = record_release.describe_parameters(lambda size=1: None)
    assert broken_promises({"C": settings, "C.size": None, "C.shape": None}, {"C": settings}) == ["C.shape"]


def test_the_reference_has_every_public_module_and_name():
    pages = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("docs/api*.md"))
    listed = set(re.findall(r"^::: (\S+)", pages, re.MULTILINE))
    found = {each.name for each in pkgutil.walk_packages(fastcrf.__path__, "fastcrf.") if "._" not in each.name}
    mirrors = ("fastcrf.compat.py", "fastcrf.compat.sklearn_crfsuite")  # which have their originals' modules
    assert {name for name in (found | {"fastcrf"}) ^ listed if not name.startswith(mirrors)} == set()
    members = {name for names in re.findall(r"members: \[(.*)\]", pages) for name in names.split(", ")}
    public = {name for name in fastcrf.__all__ + fastcrf.torch.__all__ if f"fastcrf.{name}" not in listed}
    assert members == public | {"TransformerCRF"}
