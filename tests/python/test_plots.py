import subprocess

import pandas as pd
import pytest
from matplotlib.text import Text

import epochcast

JOB = {"platform": "abci", "workload": "cosmoflow"}


@pytest.fixture(scope="module")
def curve():
    return epochcast.sweep(**JOB, vary={"nodes": [64, 32, 128, 9999]}, intervals=True)


def texts(figure):
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(Text)]


def test_a_curve_has_the_points_that_ran_their_intervals_and_the_runs_like_them(curve, tmp_path):
    runs = pd.DataFrame({**JOB, "nodes": [32, 64, 64], "local_batch": [1, 1, 2], "train_epoch_s": [70, 40, 30]})
    runs.to_csv(tmp_path / "runs.csv", index=False)
    (axes,) = curve.plot(field="train_epoch_s", recorded=tmp_path / "runs.csv").axes
    predicted, recorded = axes.lines
    assert predicted.get_xydata().tolist() == curve.iloc[[1, 0, 2]][["nodes", "train_epoch_s"]].to_numpy().tolist()
    assert recorded.get_xydata().tolist() == [[32, 70], [64, 40]]
    assert axes.collections[0].get_paths()[0].vertices[:, 1].max() == curve["intervals.train_epoch_s"][1][1]


def test_a_breakdown_stacks_up_to_the_step():
    result = epochcast.predict(**JOB, nodes=64)
    bars = result.plot().axes[0].patches
    assert max(bar.get_x() + bar.get_width() for bar in bars) == pytest.approx(result.step_s, rel=0.01)


def test_histograms_hold_all_the_probability():
    result = epochcast.predict(platform="abci", workload="resnet18", nodes=2, sync={"method": "async-allreduce"})
    for axes, field in zip(result.plot().axes, (result.staleness, result.minibatch), strict=True):
        assert sum(bar.get_center()[0] * bar.get_height() for bar in axes.patches) == pytest.approx(field.mean)


def test_a_heat_map_puts_each_point_in_its_cell():
    rows = epochcast.sweep(**JOB, vary={"nodes": [32, 64, 128], "platform.network.latency": ["20 us", "1 us"]})
    cells = rows.plot("heatmap", field="step_s").axes[0].images[0].get_array()
    assert cells.tolist() == [list(rows.step_s[1::2]), list(rows.step_s[::2])]


def test_a_front_and_ratios_are_drawn_where_they_lie():
    front = epochcast.search(**JOB, vary="nodes=32..256:x2", minimize=["time_to_train_s", "cost"])
    assert front.plot().axes[0].lines[0].get_xydata().tolist() == front[["time_to_train_s", "cost"]].to_numpy().tolist()
    rows = epochcast.compare(**JOB, nodes=64, with_=[{"nodes": 32}, {"nodes": 128}])
    assert list(rows.plot().axes[0].lines[1].get_xdata()) == list(rows["ratios.time_to_train_s"])


def test_a_field_is_drawn_or_draws_a_warning():
    rows = epochcast.compare(**JOB, nodes=64, with_=[{"nodes": 32}])
    (axes,) = epochcast.plot(rows, field="train_epoch_s").axes
    assert list(axes.lines[1].get_xdata()) == list(rows["ratios.train_epoch_s"])
    with pytest.raises(epochcast.InputError, match=r"no ratio of \"epoch\"; there are .*train_epoch_s"):
        epochcast.plot(rows, field="epoch")
    front = epochcast.search(**JOB, vary="nodes=32..256:x2", minimize=["time_to_train_s", "cost"])
    assert list(epochcast.plot(front, field="energy_j").axes[0].lines[0].get_ydata()) == list(front["energy_j"])
    with pytest.warns(epochcast.PredictionWarning, match="field: has no effect on a picture of the kind breakdown"):
        epochcast.plot(rows, "breakdown", field="cost")


def test_accuracy_sets_predicted_against_measured():
    scores = epochcast.validate(pd.DataFrame({**JOB, "nodes": [32, 64], "train_epoch_s": [70, 40]}))
    assert (
        scores.plot().axes[0].lines[0].get_xydata().tolist() == scores.rows[["measured", "predicted"]].values.tolist()
    )


def test_a_name_is_not_read_as_mathematics():
    result = epochcast.predict(platform={"extends": "abci", "name": r"$\oops{$"}, workload="cosmoflow", nodes=64)
    assert any("oops" in text for text in texts(result.plot()))


def test_pandas_still_draws_its_own(curve):
    assert curve.plot(x="nodes", y="cost").get_xlabel() == "nodes"
    assert curve.plot.scatter("nodes", "cost").get_ylabel() == "cost"


def test_the_command_draws_the_same_from_json_and_csv(tmp_path):
    for form in ("json", "csv"):
        sweep = f"epochcast sweep --platform abci --workload cosmoflow --vary nodes=32,64 --intervals --{form}"
        subprocess.run(f"{sweep} | epochcast plot - -o {form}.png", shell=True, cwd=tmp_path, check=True)
    assert (tmp_path / "json.png").read_bytes() == (tmp_path / "csv.png").read_bytes()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, {}, "cannot read"),
        ("", {}, "is not a result"),
        ('{"a": ', {}, "is not a result"),
        ("[1]", {}, "not a result"),
        ("[]", {}, "nothing to draw"),
        ("a,b\n1,2\n", {}, "no breakdown"),
        ('[{"step_s": 1}]', {"kind": "heatmap"}, "two varied fields"),
        ('[{"varied": "x", "x": 1}, {"varied": "x", "x": 2}]', {"field": "y"}, 'no figure "y"'),
    ],
)
def test_what_cannot_be_drawn_is_refused(content, options, message, tmp_path):
    if content is not None:
        (tmp_path / "result").write_text(content)
    with pytest.raises(epochcast.InputError, match=message):
        epochcast.plot(tmp_path / "result", output=tmp_path / "out.png", **options)
    assert not (tmp_path / "out.png").exists()
