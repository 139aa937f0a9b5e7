import ast
import json
import subprocess
import sys
from pathlib import Path

import corun
from corun import _core


def test_the_command_lists_the_modules_devices():
    command = Path(sys.executable).with_name("corun")
    listing = subprocess.run([command, "devices", "--json"], capture_output=True, check=True)
    ids = [device["id"] for device in json.loads(listing.stdout)["devices"]]
    assert ids == [info.id for info in corun.Device.list()]


def test_the_types_describe_all_that_there_is():
    package = Path(corun.__file__).parent
    assert (package / "py.typed").exists()

    def public(names):
        return {name for name in names if not name.startswith("_")}

    stub = ast.parse((package / "_core.pyi").read_text())
    typed = {node.name: node for node in stub.body if hasattr(node, "name")}
    assert set(typed) == public(dir(_core)) == set(corun.__all__) - {"Error"}
    for name, node in typed.items():
        if isinstance(node, ast.ClassDef):
            members = (member.name for member in node.body if hasattr(member, "name"))
            assert public(members) == public(dir(getattr(_core, name))), name
