"""Taking a step apart into a worker's pod, which it may share, and the job that is its own."""

import hashlib
import posixpath
from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct, structs

from tiphys.base.errors import PortError
from tiphys.pods import artifact_paths, needs, record
from tiphys.pods import own_containers as own
from tiphys.pods.artifact_plugins import plugins_of
from tiphys.pods.build import (
    MAIN,
    SCRIPT_FILE,
    SCRIPT_FOLDER,
    WAIT,
    Draft,
    draft_pod,
    pauses_for_debugging,
    pod_metadata,
)
from tiphys.pods.entrypoints import settle_command
from tiphys.pods.files import Files, add_mounts, is_too_long
from tiphys.pods.layout import Layout
from tiphys.pods.manifest import COMPONENT, Manifest, collection_of, held_pod
from tiphys.pods.observed import DEFAULT_GRACE_SECONDS
from tiphys.pods.placement import is_for_windows
from tiphys.pods.plan import (
    LAUNCHER_IN_IMAGE,
    LAUNCHER_INSTALLED,
    PLAN_FORMAT,
    PLAN_VARIABLE,
    Plan,
    log_file,
    message_file,
    sources_of,
    takes_message_of_log,
)
from tiphys.pods.plugins import PluginSidecar
from tiphys.pods.workers.protocol import Job, Variable
from tiphys.ports.runner import Step
from tiphys.ports.task import TASK_VARIABLE, Task
from tiphys.spec import keys
from tiphys.spec.config.settings import Config, Image
from tiphys.spec.reuse import PER_CONTAINER
from tiphys.spec.secret_refs import secrets_of
from tiphys.spec.types.artifact import ArtifactLocation
from tiphys.spec.types.base import KubeObject, Metadata
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Inputs, Outputs

LABEL = keys.OWN + "worker"
AGENT_SLOTS = 1000  # How many http and plugin steps one worker takes at once.

_SERVE = [LAUNCHER_IN_IMAGE, "python", "-m", "tiphys.executor.serving"]
_FROM, _VALUE = "TIPHYS_FROM_", "TIPHYS_VALUE_"
_ENVELOPE_BYTES = 1400 << 10  # As much as a WorkflowTaskResult would hold.
_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/var/run/secrets")
_OF_STEP = (keys.ON_EXIT, keys.NODE_ID, keys.NODE_NAME, keys.REUSE_PODS)


class CannotShare(PortError):
    """The text is a reason, such as "it reports its progress"."""


class Form(Struct, frozen=True):
    shape: str  # Steps may share a worker if this is the same.
    job: Job
    metadata: Metadata
    spec: KubeObject
    reads_secrets: bool = False  # Through a volume, which shows a new value only after a minute.


def form_of(
    step: Step,
    config: Config,
    installation: own.Installation,
    images: Mapping[str, Image],
    plugins: Sequence[PluginSidecar],
) -> Form:
    """Raises CannotShare, and whatever `step_manifest` does."""
    is_agent = needs.is_agent_work(step.template)
    if is_agent:
        spec, job = _for_agent(step, config, installation, plugins)
    else:
        spec, job = _for_container(step, config, installation, images)
    job = structs.replace(
        job,
        seconds=spec.pop("activeDeadlineSeconds", 0),
        grace_seconds=spec.get("terminationGracePeriodSeconds", DEFAULT_GRACE_SECONDS),
    )
    given = pod_metadata(step)
    metadata = Metadata(
        {key: text for key, text in given.labels.items() if key not in _OF_STEP},
        {key: text for key, text in given.annotations.items() if key not in _OF_STEP},
    )
    text = msgspec.json.encode((metadata, spec), order="sorted")
    if keys.NODE_ID.encode() in text or keys.NODE_NAME.encode() in text:
        raise CannotShare("it reads its node's name or ID from its pod")
    reads_secrets = is_agent and bool(secrets_of(step.template.http))
    return Form(hashlib.sha256(text).hexdigest()[:16], job, metadata, spec, reads_secrets)


def worker_manifest(
    form: Form, step: Step, config: Config, installation: own.Installation, run: int
) -> Manifest:
    """`step` has the worker's name."""
    is_agent = form.job.task is not None
    described = record.Record(
        version=record.RECORD_FORMAT,
        run=run,
        mains=(MAIN, WAIT) if form.job.stage or form.job.collect else (MAIN,),
        agent=is_agent,
        worker=form.shape,
        collection=collection_of(step.settings.pod_gc, config),
    )
    labels = {COMPONENT: "agent"} if is_agent else {}  # Argo's network policies select it.
    metadata = Metadata(labels | form.metadata.labels | {LABEL: "true"}, form.metadata.annotations)
    return Manifest(held_pod(step, metadata, form.spec, described, installation))


def _for_agent(
    step: Step, config: Config, installation: own.Installation, plugins: Sequence[PluginSidecar]
) -> tuple[KubeObject, Job]:
    nameless = structs.replace(step, name="", node_id="", deadline=None, captures_result=False)
    layout = Layout(nameless, config, installation, {}, plugins)
    if layout.files.finish(layout.spec) is not None:
        raise CannotShare("its template is too large")
    [main] = layout.mains
    main["env"] = [v for v in main["env"] if v["name"] not in (TASK_VARIABLE, PLAN_VARIABLE)]
    main |= {"command": _SERVE, "stdin": True}
    _give_plan(main, step, worker="agent", slots=AGENT_SLOTS)
    described = record.Record(
        version=record.RECORD_FORMAT, launched=True, executor=True, agent=True
    )
    return layout.spec, Job(id=step.node_id, name=step.name, record=described, task=layout.task)


def _for_container(
    step: Step, config: Config, installation: own.Installation, images: Mapping[str, Image]
) -> tuple[KubeObject, Job]:
    template = step.template
    draft = draft_pod(step, config, own.executor_container(installation, config))
    spec = draft.spec
    if why := _why_not(step, spec):
        raise CannotShare(why)
    [main] = spec["containers"]
    settle_command(main, spec, config, images, is_launched=True)
    command = [*main.pop("command"), *(main.pop("args", None) or ())]
    variables = _take_variables(main)
    if any(map(is_too_long, (*command, *(f"{each.name}={each.value}" for each in variables)))):
        raise CannotShare("it has an argument or a variable of 128 KiB or more")

    user_mounts = list(main.get("volumeMounts") or ())
    stage, collect, inputs, copies = _route_artifacts(step, draft, main, user_mounts)
    has_helper = stage is not None or collect is not None
    own.add_volume(spec, {"name": "argo-staging", "emptyDir": {}})
    add_mounts(main, [own.RUN_MOUNT, {"name": "argo-staging", "mountPath": SCRIPT_FOLDER}])
    main |= {"command": [LAUNCHER_INSTALLED], "stdin": not has_helper}
    _give_plan(main, step, worker="behind" if has_helper else "alone", **_places(main, spec))
    own.run_launcher_alone(draft.init, spec)
    own.confine(draft.init, spec)
    _give_plan(draft.init, step, install=True)
    spec["initContainers"] = [draft.init]

    sources = sources_of(needs.file_parameters(template))
    plan = Plan(
        version=PLAN_FORMAT,
        container=MAIN,
        parameters=sources,
        result=step.captures_result,
        keep_log=needs.archives_logs(template),
        copy=copies,
        share_copies=has_helper and not own.can_read_all_of(draft.wait, main, spec),
        hand_over=collect is not None,
        message_file=message_file(main),
        message_of_log=takes_message_of_log(main),
        safe_bytes=_ENVELOPE_BYTES,
        most_bytes=_ENVELOPE_BYTES,
    )
    described = record.Record(
        version=record.RECORD_FORMAT,
        launched=True,
        helper=collect is not None,
        parameters=template.outputs.parameters,
        result=step.captures_result,
    )
    return spec, Job(
        id=step.node_id,
        name=step.name,
        record=described,
        command=command,
        variables=variables,
        script=template.script.get("source") or None if template.script else None,
        plan=plan,
        inputs=inputs,
        outputs=[each.path for each in sources]
        + [a.path for a in template.outputs.artifacts if a.path],
        stage=stage,
        collect=collect,
    )


def _why_not(step: Step, spec: KubeObject) -> str:
    """What `podSpecPatch`, the settings or the step's values may have brought."""
    template, main = step.template, spec["containers"][0] if spec["containers"] else {}
    artifacts: list[ArtifactLocation] = [*template.inputs.artifacts, *template.outputs.artifacts]
    artifacts += [ArtifactLocation()] if needs.archives_logs(template) else []
    reasons = {
        "its pod has other containers": len(spec["containers"]) != 1 or spec["initContainers"],
        "its pod shares its processes": spec.get("shareProcessNamespace") or spec.get("hostPID"),
        "it runs on Windows": is_for_windows(spec),
        "it pauses for debugging": pauses_for_debugging(spec["containers"]),
        "it reports its progress": needs.reports_progress(step),
        "it uses an artifact plugin": plugins_of(artifacts, template.archive_location),
        "it has an ephemeral volume": any("ephemeral" in each for each in spec["volumes"]),
        "it has a `subPathExpr`": any("subPathExpr" in m for m in main.get("volumeMounts") or ()),
    } | {f"its container has `{field}`": main.get(field) for field in PER_CONTAINER}
    return next((why for why, applies in reasons.items() if applies), "")


def _take_variables(main: KubeObject) -> list[Variable]:
    """The container keeps those that only Kubernetes can resolve, under names of our own."""
    variables, kept = [], list[KubeObject]()
    for each in main.get("env") or ():
        if each.get("valueFrom"):
            kept.append(each | {"name": f"{_VALUE}{len(kept)}"})
            variables.append(Variable(each.get("name", ""), source=kept[-1]["name"]))
        else:
            variables.append(Variable(each.get("name", ""), str(each.get("value") or "")))
    main["env"] = kept
    if sources := main.get("envFrom"):
        main["envFrom"] = [each | {"prefix": _FROM + each.get("prefix", "")} for each in sources]
    return variables


def _route_artifacts(
    step: Step, draft: Draft, main: KubeObject, user_mounts: list[KubeObject]
) -> tuple[Task | None, Task | None, dict[str, str], list[str]]:
    """The helper's tasks, the inputs that the worker must put in place, and the outputs to copy."""
    template, spec, helper = step.template, draft.spec, draft.wait
    wanted = artifact_paths.wanted_inputs(template.inputs.artifacts)
    saves = bool(template.outputs.artifacts) or needs.archives_logs(template)
    if not (wanted or saves):
        return None, None, {}, []
    part = Template(
        name=template.name,
        archive_location=template.archive_location,
        inputs=Inputs(artifacts=wanted),
        outputs=Outputs(artifacts=template.outputs.artifacts),
    )
    places, mounts = artifact_paths.route_inputs(wanted, helper, main, spec)
    paths, copies = artifact_paths.route_outputs(part.outputs.artifacts, helper, main, user_mounts)
    artifact_paths.share_inputs(spec, helper, main)
    stage = own.new_task(step.workflow, template=part, inputs=places)
    collect = own.new_task(step.workflow, template=part, paths=paths, logs={MAIN: log_file(MAIN)})
    own.equip_executor(helper, spec, stage)
    own.confine_like(helper, main, spec)
    helper |= {"command": _SERVE, "stdin": True}
    # In one order, so that steps which differ only in what they load and save have one shape.
    helper["volumeMounts"] = sorted(helper["volumeMounts"], key=lambda each: each["mountPath"])
    _give_plan(helper, step, worker="helper")
    spec["containers"].append(helper)
    inputs = {each["mountPath"]: places[each["subPath"]] for each in mounts}
    return stage if wanted else None, collect if saves else None, inputs, copies


def _places(main: KubeObject, spec: KubeObject) -> dict[str, object]:
    """What is emptied before each step, and what is never touched."""
    empty = {each["name"] for each in spec["volumes"] if "emptyDir" in each or len(each) == 1}
    scratch, volumes = ["/dev/shm"], [*_SYSTEM_FOLDERS, message_file(main)]
    for mount in main["volumeMounts"]:
        path = posixpath.normpath(mount["mountPath"])
        is_scratch = mount["name"] in empty and path != own.RUN_MOUNT["mountPath"]
        (scratch if is_scratch and not mount.get("readOnly") else volumes).append(path)
    if spec.get("hostIPC") or "/dev/shm" in volumes:  # It is not the pod's own.
        del scratch[0]
    return {"scratch": scratch, "volumes": volumes, "script_file": SCRIPT_FILE}


def _give_plan(container: KubeObject, step: Step, **fields: object) -> None:
    given = {"container": container["name"], "message_file": message_file(container)} | fields
    plan = Plan(version=PLAN_FORMAT, **given)  # type: ignore[arg-type]
    Files(step.workflow).set_json(container, PLAN_VARIABLE, plan)
