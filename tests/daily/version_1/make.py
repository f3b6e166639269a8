"""Makes the model of the first release, which every later release must still open.

Run ``python -m tests.daily.version_1.make``, but never again once that release is out.
"""

from pathlib import Path
from shutil import copy
from tempfile import TemporaryDirectory

from oddflow.detection.saved.learn import learn
from oddflow.detection.saved.marking import mark
from oddflow.detection.scanning import scan
from tests.daily.network import beacon, day, incident_of, port_scan, together

MODEL = Path(__file__).with_name("office.model")


def main():
    with TemporaryDirectory() as folder:
        path = Path(folder, MODEL.name)
        learn(day(0), path)
        result = scan(together(day(1), beacon(), port_scan()), model=path)
        mark(incident_of(result, beacon()), "malicious", model=path, note="an implant")
        mark(incident_of(result, port_scan()), "benign", model=path, note="our own audit")
        copy(path, MODEL)


if __name__ == "__main__":
    main()
