import json
import subprocess

import pytest
from matplotlib.colors import to_hex

import epochcast

# Four stages and eight micro-batches, of 1 ms forward and 2 ms backward on each stage, with no gradients to send.
LAYERS = [{"op": "timed", "repeat": 8, "forward": "0.5 ms", "backward": "1 ms", "gradient": "0 B"}]
JOB = {
    "platform": {"extends": "abci", "node": {"devices": 1}, "network": {"latency": "0 us", "hop_latency": "0 us"}},
    "workload": {"name": r"$\oops{$", "train_samples": 1000, "sample_size": "0 B", "layers": LAYERS},
    "stack": "ideal",
    "nodes": 4,
    "pipeline_parallel": 4,
    "global_batch": 8,
    "micro_batch": 1,
    "epochs": 1,
    "sensitivities": False,
}


def drawn(tmp_path, **settings):
    epochcast.predict(**JOB | settings, timeline=tmp_path / "step.json")
    figure = epochcast.plot(tmp_path / "step.json")
    figure.draw_without_rendering()
    return figure


def test_one_forward_one_backward_is_drawn_as_the_schedule_has_it(tmp_path):
    figure = drawn(tmp_path, pipeline_schedule="1f1b")
    (axes,) = figure.axes
    assert [label.get_text() for label in axes.get_yticklabels()] == [f"stage {stage}" for stage in range(4)]
    assert axes.get_xlim() == pytest.approx((0, 33e-3), rel=1e-3)
    assert figure.get_suptitle().endswith("bubbles are 27% of the step")  # (p - 1) / (m + p - 1)
    numbers = sorted(
        (round(text.get_position()[1]), text.get_position()[0], text.get_text())
        for text in axes.texts
        if text.get_text().isdigit()
    )
    assert "".join(number for row, _, number in numbers if row == 0) == "1234152637485678"
    assert "".join(number for row, _, number in numbers if row == 3) == "1122334455667788"
    last = axes.collections[-2]
    widths = {
        (to_hex(colour), round(1e3 * path.get_extents().width))
        for colour, path in zip(last.get_facecolors(), last.get_paths(), strict=True)
    }
    legend = figure.legends[0]
    colours = {
        text.get_text(): to_hex(patch.get_facecolor())
        for text, patch in zip(legend.get_texts(), legend.get_patches(), strict=True)
    }
    assert widths == {(colours["forward"], 1), (colours["backward"], 2)}


@pytest.mark.parametrize(
    ("settings", "entry", "bubbles"),
    [
        ({"pipeline_schedule": "interleaved", "virtual_stages": 2}, "paler: even chunks", "16%"),  # 4.5 of 28.5 ms
        ({"pipeline_schedule": "zero-bubble"}, "weight gradient", "11%"),  # 3 of 27 ms
    ],
)
def test_other_schedules_have_smaller_bubbles(tmp_path, settings, entry, bubbles):
    figure = drawn(tmp_path, **settings)
    assert entry in [text.get_text() for text in figure.legends[0].get_texts()]
    assert f"bubbles are {bubbles}" in figure.get_suptitle()


def test_of_several_steps_one_is_drawn_and_each_pass_is_numbered_once(tmp_path):
    job = {"platform": "abci", "workload": "resnet50", "nodes": 2, "global_batch": 256, "micro_batch": 32, "epochs": 1}
    result = epochcast.predict(**job, pipeline_parallel=4, pipeline_schedule="1f1b", timeline=tmp_path / "step.json")
    (axes,) = epochcast.plot(tmp_path / "step.json").axes
    assert axes.get_xlim()[1] == pytest.approx(result.step_s, rel=0.1)
    assert sorted(text.get_text() for text in axes.texts if text.get_text().isdigit()) == sorted("1234" * 8)


def test_passes_with_no_room_are_not_numbered(tmp_path):
    assert not any(text.get_text().isdigit() for text in drawn(tmp_path, global_batch=128).axes[0].texts)


def test_the_command_draws_a_timeline(tmp_path):
    epochcast.predict(**JOB, timeline=tmp_path / "step.json")
    subprocess.run(["epochcast", "plot", "step.json", "-o", "step.svg"], cwd=tmp_path, check=True)
    assert "stage 3" in (tmp_path / "step.svg").read_text()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"step_s": 1}, "the file that `predict --timeline` writes"),
        ({"traceEvents": [{"ph": "X", "cat": "compute", "name": "conv1", "ts": 0, "dur": 1}]}, "has no stages"),
        ({"traceEvents": [{"ph": "X", "cat": "stage 0 compute", "dur": "long"}]}, "traceEvents: is not as"),
        ({"traceEvents": 1}, "traceEvents: is not as"),
    ],
)
def test_what_has_no_pipeline_is_refused(content, message, tmp_path):
    (tmp_path / "step.json").write_text(json.dumps(content))
    with pytest.raises(epochcast.InputError, match=message):
        epochcast.plot(tmp_path / "step.json", "pipeline")
