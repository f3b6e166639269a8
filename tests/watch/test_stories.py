from dataclasses import replace

from oddflow.detection.results import Coverage, ScanResult, Story
from oddflow.report.scan.ecs import ecs_lines, json_lines
from oddflow.report.scan.stories import story_event
from oddflow.units import DAY_US
from oddflow.watch.alerts import Alerts
from tests.report.incidents import incident

STEP = incident(id="a" * 16, severity="low")
STORY = Story(
    host="10.0.0.7", name=None, score=3.0, severity="low", reason="", start=STEP.start,
    end=STEP.end, stages=(), steps=(), incident_ids=(STEP.id,), parts=(), links=(),
)  # fmt: skip


def test_a_story_is_reported_when_it_is_worse_than_anything_said_so_far():
    known = Alerts(DAY_US)

    def news(step, story):
        result = ScanResult(
            incidents=(replace(STEP, severity=step),), stories=(replace(STORY, severity=story),),
            threshold=2, above_threshold=1, logs=Coverage(), baseline=None, timeline=STEP.timeline,
        )  # fmt: skip
        return known.take_in(result)[1]

    assert news("low", "low") == {STEP.id}
    assert news("low", "medium") == {STORY.host}
    assert news("low", "medium") == set()
    assert news("high", "high") == {STEP.id}
    assert news("high", "critical") == {STORY.host}


def test_a_watchs_output_can_be_marked_with_stories_in_it(oddflow, saved, model):
    output = saved(json_lines([story_event(STORY)]) + ecs_lines([STEP]), "alerts.jsonl")
    assert STEP.id in oddflow("mark", "benign", output, "--model", model).stderr
