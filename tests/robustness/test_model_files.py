"""JSON models that a tool or a person has changed."""

import json
from pathlib import Path

import pytest

import pysched

STORED = Path(__file__).parents[1] / "model" / "stored"


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_the_order_of_keys_does_not_matter(path, tmp_path):
    changed = tmp_path / "sorted.json"
    changed.write_text(json.dumps(json.loads(path.read_bytes()), sort_keys=True))
    assert json.loads(pysched.model_json(changed)) == json.loads(pysched.model_json(path))
