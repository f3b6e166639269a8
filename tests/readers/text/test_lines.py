import numpy as np
import pytest

from oddflow.readers.text.lines import Lines


@pytest.mark.parametrize("share", [0.001, 0.02, 0.5, 1.0])
@pytest.mark.parametrize("size", [1, 63, 64, 65, 300_000])
def test_lines_and_counts_agree_with_splitting(share, size):
    chances = [share, (1 - share) / 2, (1 - share) / 2]
    data = np.random.default_rng(size).choice(np.frombuffer(b"\n,a", np.uint8), size, p=chances)
    text = data.tobytes() + b"\n"
    lines, expected = Lines.of(text), text.splitlines(keepends=True)
    assert np.diff(lines.offsets).tolist() == [len(line) for line in expected]
    assert lines.count(",").tolist() == [line.count(b",") for line in expected]
