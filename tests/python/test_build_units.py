"""Sources may repeat a private name, although they are compiled in batches."""

import subprocess
from pathlib import Path

UNITS = Path(__file__).parents[2] / "cmake/Units.cmake"


def test_sources_that_repeat_a_private_name_are_compiled_apart(tmp_path):
    private = {"a": "int helper() { return 1; }", "b": "constexpr int kOther = 2;", "c": "int helper() { return 3; }"}
    (tmp_path / "top").mkdir()
    for name, line in private.items():
        (tmp_path / f"top/{name}.cpp").write_text(f"\nnamespace {{\n\n{line}\n\n}}  // namespace\n")
    sources = ";".join(f"top/{name}.cpp" for name in private)
    subprocess.run(["cmake", f"-DSOURCES={sources}", "-DFOLDER=.", "-P", UNITS], cwd=tmp_path, check=True)

    units = sorted(tmp_path.glob("top_*.cpp"))
    assert [unit.read_text().count("#include") for unit in units] == [2, 1]
    subprocess.run(["g++", "-fsyntax-only", *units], check=True)
