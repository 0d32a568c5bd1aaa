"""`run_workflow`."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.status import UNSUCCESSFUL
from tiphys.testing._artifacts import Artifacts
from tiphys.testing._behaviors import Behavior
from tiphys.testing._errors import ScenarioError, faulty
from tiphys.testing._harness.script import Script
from tiphys.testing._harness.session import Session
from tiphys.testing._harness.wiring import run_controller
from tiphys.testing._names import DefinedNames
from tiphys.testing._observers import OBSERVERS, FinishedRun
from tiphys.testing._results import WorkflowResult
from tiphys.testing._sources import Sources
from tiphys.testing._values import Duration, to_duration

_START = datetime(2026, 1, 1, tzinfo=UTC)


def run_workflow(
    *sources: object,
    parameters: Mapping[str, object] | None = None,
    artifacts: Mapping[str, object] | None = None,
    steps: Mapping[str, Behavior | Sequence[Behavior]] | None = None,
    workflow: str = "",
    entrypoint: str = "",
    start_time: datetime = _START,
    seed: int = 0,
    strict: bool = False,
    stop_after: Duration | None = None,
    terminate_after: Duration | None = None,
) -> WorkflowResult:
    """Run a workflow on the real controller, with scripted steps and a virtual clock.

    `sources` are paths, YAML text, mappings and Hera objects. They hold the workflow, and the
    templates and ConfigMaps that it uses. `steps` says what steps do, by name, path or template.
    A list gives one behavior for each attempt, and a function is called with the step's inputs.
    Any other step succeeds at once. `artifacts` gives input artifacts as a Path, bytes or text.
    `seed` decides what the random functions of expressions give. With `strict`, a step ends in
    Error if a ConfigMap or Secret that it uses is not among the sources, as under `tiphys run`.

    Raises ScenarioError if the workflow is invalid, or if a name matches nothing.
    """
    __tracebackhide__ = True
    files, has_result = Artifacts(), False
    try:
        read = Sources(sources)
        vocabulary, config = DefinedNames(read.specs), read.config()
        script, chosen = Script(steps or {}, vocabulary), read.choose(workflow)
        start = int(start_time.replace(tzinfo=start_time.tzinfo or UTC).timestamp())
        submitted = read.submit(chosen, parameters or {}, entrypoint, start)
        for name, value in (artifacts or {}).items():
            files.give(name, value)
        read.pass_artifacts(submitted, files.given)
        stop, terminate = (
            None if after is None else to_duration(after) for after in (stop_after, terminate_after)
        )
        session = Session(
            submitted.metadata, script, config, start, seed, strict, files, read.project
        )
        run_controller(session, [submitted, *read.stored_with(chosen)], stop, terminate)
        status = session.workflow.status
        if status.phase in UNSUCCESSFUL and not status.nodes:
            # A test that expects a failure must not pass because the workflow could not begin.
            read.refuse_invalid(chosen, submitted, config)
            raise faulty(f"the workflow could not begin: {status.message}")
        script.refuse_near_misses()
        has_result = True
    except InvalidInput as error:
        raise faulty(error.render(), "files") from None
    except ScenarioError as error:
        raise error.with_traceback(None) from None  # Our frames would only hide the test's.
    finally:
        if not has_result:
            files.discard()
    result = WorkflowResult(session, vocabulary)
    for observer in OBSERVERS:
        observer(FinishedRun(result, session.workflow, chosen, read.documents))
    return result
