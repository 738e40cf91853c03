"""The verbs of the command line, under the same names. An option `--from-scratch` is the keyword `from_scratch`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast, overload

from epochcast.calls import arguments_of, call
from epochcast.executors import RemotePoints
from epochcast.result import Result
from epochcast.values import joined

if TYPE_CHECKING:
    import pandas as pd

    from epochcast.table import Table

File: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = File | Mapping[str, Any]
"""A catalog name, a file, or what such a file would hold."""
Rows: TypeAlias = "File | pd.DataFrame | Mapping[str, Any] | Iterable[File | Mapping[str, Any]]"
"""Tables, logs, folders of logs, or rows."""
Vary: TypeAlias = Mapping[str, Any] | str | Iterable[str]
"""Values by dotted path: {"nodes": [16, 64], "platform.network.latency": "1us..8us:x2"}. Or "nodes=16,64"."""
Scaling: TypeAlias = Literal["strong", "weak", "throughput"]


@overload
def predict(*, table: Rows, calibration: Source | None = None, **columns: Any) -> Table: ...
@overload
def predict(scenario: Source | None = None, **keywords: Any) -> Result: ...
def predict(scenario: Source | None = None, **keywords: Any) -> Any:
    """Predicts a training run, or with `table=` every row of a table.

    Any key of a scenario is a keyword: `platform`, `workload`, `nodes`, `local_batch`, `sync` and so on. Beside them:

        set: values by dotted path, such as {"platform.network.link_bandwidth": "400 Gbit/s"}.
        calibration: a file, or the result of calibrate(); by default the shipped one.
        seed: for random placement, jitter and asynchronous runs.
        exhaustive: simulate every rank and message.
        timeline: a file to write one step to, for Perfetto.
        sensitivities: whether to try 10% more of each resource. False makes a call several times quicker.
        report: an .html file to write the answer to. compare(), sweep() and calibrate() take it too.

    >>> predict(platform="fugaku", workload="cosmoflow", nodes=512).train_epoch_s
    """
    return call("predict", {"scenario": scenario, **keywords})


def compare(
    *scenarios: Source | Iterable[Source],
    with_: str | Mapping[str, Any] | Iterable[str | Mapping[str, Any]] | None = None,
    budget: float | None = None,
    mix: str | Mapping[str, float] | None = None,
    tune: bool = False,
    **keywords: Any,
) -> Table:
    """A row for each scenario or machine, and for each change in `with_`, with its ratios to the first row.

    `budget` gives each machine the nodes that the sum buys. `mix` weighs several workloads. Other keywords are those
    of predict(), and apply to every row. In a change, "x2" is twice the stated value. `tune` gives each row its
    fastest layout.

    >>> compare(platform="abci", workload="deepcam", nodes=256, with_={"platform.network.link_bandwidth": "x2"})
    """
    options = {"with": with_, "budget": budget, "mix": mix, "tune": tune}
    return cast("Table", call("compare", {"scenarios": joined(scenarios), **options, **keywords}))


def sweep(
    scenario: Source | None = None,
    *,
    vary: Vary,
    scaling: Scaling | None = None,
    tune: bool = False,
    intervals: bool = False,
    output: File | None = None,
    executor: Any = None,
    **keywords: Any,
) -> Table:
    """A row for every combination of the values in `vary`. A point that cannot run has an `error`.

    With `output`, rows are kept as they finish, and the same call resumes after an interruption. `executor` is a
    concurrent.futures executor or a Dask client; without one, every core of this machine is used. `tune` gives each
    point its fastest layout. Other keywords are those of predict().

    >>> sweep(platform="abci", workload="cosmoflow", vary={"nodes": "16..1024:x2"}, scaling="weak").plot()
    """
    options = {"vary": vary, "scaling": scaling, "tune": tune, "intervals": intervals}
    arguments = arguments_of("sweep", {"scenario": scenario, **options, **keywords})
    if executor is None:
        return cast("Table", call("sweep", {**arguments, "output": output}))
    with closing(RemotePoints(executor, arguments)) as remote:
        return cast("Table", call("sweep", {**arguments, "output": output}, remote))


def search(
    scenario: Source | None = None,
    *,
    vary: Vary,
    minimize: str | Iterable[str] | None = None,
    maximize: str | Iterable[str] | None = None,
    where: str | Iterable[str] | None = None,
    scaling: Scaling | None = None,
    tune: bool = False,
    **keywords: Any,
) -> Table:
    """The best of the points that sweep() would give: the Pareto front of those that meet every condition.

    After Ctrl-C, the KeyboardInterrupt has the best so far as `partial`, if any point had qualified.

    >>> search(platform="abci", workload="deepcam", vary={"nodes": "16..1024:x2"}, minimize="cost",
    ...        where="time_to_train_s <= 20 min")
    """
    options = {
        "vary": vary,
        "minimize": minimize,
        "maximize": maximize,
        "where": where,
        "scaling": scaling,
        "tune": tune,
    }
    return cast("Table", call("search", {"scenario": scenario, **options, **keywords}))


def tune(
    scenario: Source | None = None,
    *,
    top: int | None = None,
    distinct: bool = False,
    prune: bool = True,
    **keywords: Any,
) -> Table:
    """The fastest layouts that fit, fastest first: `top` of them, by default ten.

    A row is a prediction, with the keys that were chosen for it. Keywords are those of predict(), and the keys among
    them stay fixed. `distinct` keeps only the fastest of each set of degrees. `prune=False` simulates every layout that
    fits, and gives the same rows.

    >>> tune(platform="eos", workload="llama3-8b", nodes=8, global_batch=256).iloc[0].filter(like="chosen.")
    """
    options = {"top": top, "distinct": distinct, "prune": prune}
    return cast("Table", call("tune", {"scenario": scenario, **options, **keywords}))


def choose(
    *offers: Source | Iterable[Source],
    mix: str | Mapping[File, float] | Iterable[File] | None = None,
    budget: float | None = None,
    power_limit: str | None = None,
    deadline: str | None = None,
    by: Literal["value", "throughput", "time"] | None = None,
    output: File | None = None,
    acceptance: File | None = None,
    executor: Any = None,
    **keywords: Any,
) -> Table:
    """A row for each offer, the best first, with its `rank` and `probability_best`. A notebook shows it as a page.

    `mix` weighs workloads or scenario files; "mlperf-hpc" is its four benchmarks. An offer is cut to the nodes that
    `budget` and `power_limit` allow, and is out if a model takes longer than `deadline`. `output` is an .html file for
    the page, and `acceptance` a CSV file for validate(). `executor` is as in sweep(). Other options are `workload`,
    `utilisation`, `advice`, `set`, `calibration`, `seed` and `threads`, and any other keyword is a key of every job.

    >>> choose("a.json", "b.json", mix="mlperf-hpc", budget=40e6, output="report.html").iloc[0]["verdict"]
    """
    limits = {"budget": budget, "power_limit": power_limit, "deadline": deadline}
    options = {"offers": joined(offers), "mix": mix, **limits, "by": by, "acceptance": acceptance}
    arguments = arguments_of("choose", {**options, **keywords})
    if executor is None or "offers" not in arguments:
        return cast("Table", call("choose", {**arguments, "output": output}))
    with closing(RemotePoints(executor, arguments, "choose")) as remote:
        return cast("Table", call("choose", {**arguments, "output": output}, remote))


def collective(platform: Source, op: str, size: str, nodes: int, **options: Any) -> Any:
    """Times one collective, as a Result. Several sizes ("8B..1GiB") or `algorithm="all"` give a DataFrame.

    Options: `ranks`, `shape`, `library`, `algorithm`, `devices_per_thread`, `placement`, `set`, `calibration`,
    `exhaustive`.
    """
    return call("collective", {"platform": platform, "op": op, "size": size, "nodes": nodes, **options})


def layers(workload: Source, **options: Any) -> Result:
    """A workload's layers with their shapes and work. With `device=`, also their times at `batch` and `precision`."""
    return cast("Result", call("layers", {"workload": workload, **options}))


def read(*files: File | Iterable[File], **columns: Any) -> Table:
    """The measurements in logs, tables or folders of them. Keywords state what the logs omit: `platform="abci"`."""
    return cast("Table", call("read", {"files": joined(files), **columns}))


def calibrate(
    *tables: Rows,
    output: File,
    calibration: Source | None = None,
    from_scratch: bool = False,
    pool: bool = False,
    domain: str | None = None,
    **columns: Any,
) -> Result:
    """Fits the model to logs, tables or DataFrames, and writes the calibration to `output`.

    The fit starts from `calibration`, by default the shipped one, or with `from_scratch` from data sheets alone.
    The rows move only their own machine, code and workload, unless `pool` lets them move every term. `domain` keeps
    only the rows that fit it. Other keywords state what the logs omit. Any verb takes the result as its `calibration`.
    """
    options = {"output": output, "calibration": calibration, "from_scratch": from_scratch, "domain": domain}
    return cast("Result", call("calibrate", {"tables": joined(tables), "pool": pool, **options, **columns}))


def validate(
    *tables: Rows,
    calibration: Source | None = None,
    cross: bool = False,
    leave_out: str | None = None,
    max_error: str | Iterable[str] | None = None,
    **columns: Any,
) -> Result:
    """Scores predictions against measurements, by default the project's recorded ones.

    `cross` refits without each row before predicting it, and `leave_out="platform"` without each value of that
    column. With `max_error="train_epoch_s:median=15"` the result's `passed` says whether the error is within it.
    Its `summary` and `rows` are DataFrames. With `acceptance=`, a table from choose(), `passed` says whether the
    measurements reach every figure in it.
    """
    options = {"calibration": calibration, "cross": cross, "leave_out": leave_out, "max_error": max_error}
    return cast("Result", call("validate", {"tables": joined(tables), **options, **columns}))


def suggest(
    scenario: Source | None = None,
    *,
    max_nodes: int | None = None,
    max_node_hours: float | None = None,
    field: str | None = None,
    **keywords: Any,
) -> Table:
    """The runs and benchmarks that would narrow the scenario's interval most, with the commands that measure them.

    Each stays within `max_nodes` and `max_node_hours`; with neither, within a quarter of the scenario's nodes. `field`
    is the figure that matters, by default "train_epoch_s", or without a data set "step_s". Other keywords are those of
    predict().

    >>> suggest(platform="abci", workload="deepcam", stack="our-code", nodes=512, max_nodes=32)
    """
    options = {"max_nodes": max_nodes, "max_node_hours": max_node_hours, "field": field}
    return cast("Table", call("suggest", {"scenario": scenario, **options, **keywords}))


def catalog(kind: str | None = None) -> Table:
    """The catalog's entries of one kind ("platform", "device", "workload", "stack", "library"), or of all.

    The kind "parameter" gives the fitted terms.
    """
    return cast("Table", call("list", {"kind": kind}))


def show(name: Source) -> Result:
    """A catalog entry with its sources. It is a dict, to change and pass on as a platform or workload.

    For a Hugging Face config, it is the workload that the config stands for.
    """
    return cast("Result", call("show", {"name": name}))
