"""The race's table and chart, from saved times. Nothing here is timed."""

from pathlib import Path
from xml.etree import ElementTree

RACE = Path(__file__).parents[2] / "tools" / "race" / "race.py"
SAVED = """\
# A <made-up> CPU
workload  numpy  xla  kiln  limit
exp        80.0    -  10.0    5.0
tanh       90.0 20.0  40.0    5.0
sum         9.0  6.0     -    1.0
"""


def test_redraw(python, tmp_path):
    (tmp_path / "race.txt").write_text(SAVED)
    assert "Behind on: tanh, sum." in python(RACE, "--redraw", tmp_path / "race.txt")
    table = (tmp_path / "race.md").read_text()
    assert "| exp | NumPy | 80.0 | 10.0 | 5.0 | 8.00 |" in table
    assert "| **map** |  |  |  |  | **2.00** |" in table
    labels = {element.text for element in ElementTree.parse(tmp_path / "race.svg").iter()}
    assert {"A <made-up> CPU", "8.00 NumPy", "0.50 XLA", "0.00 XLA"} <= labels
